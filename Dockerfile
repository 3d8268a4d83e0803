FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/outlade \
    && /opt/outlade/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/outlade outlade
COPY --from=build /opt/outlade /opt/outlade
ENV PATH=/opt/outlade/bin:$PATH OUTLADE_HOME=/var/lib/outlade
USER 10001
# Where ./outlade.toml is looked for.
WORKDIR /etc/outlade
VOLUME /var/lib/outlade
EXPOSE 8642
ENTRYPOINT ["outlade"]
CMD ["serve", "--host", "0.0.0.0"]
