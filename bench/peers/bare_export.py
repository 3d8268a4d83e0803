"""A FastAPI handler that only queries and writes CSV: python -m bench.peers.bare_export URL PORT"""

import csv
import io
import sys

import uvicorn
from fastapi import FastAPI, Request, Response
from psycopg_pool import ConnectionPool

QUERY = (
    "select id, reference, signer, state, amount, signed_at from contracts"
    " where tenant = :tenant order by id"
)


def main() -> None:
    url, port = sys.argv[1:]
    app = FastAPI()
    with ConnectionPool(url, min_size=2, kwargs={"autocommit": True}) as pool:

        @app.post("/v1/exports")
        def export(request: Request) -> Response:
            with pool.connection() as connection:
                tenant = request.headers["outlade-tenant"]
                cursor = connection.execute(QUERY.replace(":tenant", "%s"), [tenant])
                text = io.StringIO()
                writer = csv.writer(text)
                writer.writerow(column.name for column in cursor.description)
                writer.writerows(cursor.fetchall())
            return Response(text.getvalue(), media_type="text/csv")

        uvicorn.run(app, host="127.0.0.1", port=int(port), access_log=False, timeout_keep_alive=120)


if __name__ == "__main__":
    main()
