"""python csv_pandas.py URL TABLE OUT: the usual way from a database to CSV in pandas."""

import sys

import pandas
import sqlalchemy

url, table, out = sys.argv[1:]
if url.startswith("postgresql://"):
    url = url.replace("postgresql://", "postgresql+psycopg://")
elif url.startswith("mysql://"):
    url = url.replace("mysql://", "mysql+pymysql://")
else:
    url = f"sqlite:///{url}"
pandas.read_sql_query(f"select * from {table}", sqlalchemy.create_engine(url)).to_csv(
    out, index=False
)
