# Serves the export or project that is mounted at /model. docs/how-to/deploy.md has the commands.
FROM python:3.12-slim AS build
WORKDIR /build
COPY . .
RUN python -m venv /opt/newleaf
RUN /opt/newleaf/bin/pip install --no-cache-dir .

FROM python:3.12-slim
COPY --from=build /opt/newleaf /opt/newleaf
ENV PATH=/opt/newleaf/bin:$PATH HOME=/tmp NEWLEAF_HTTP_HOST=0.0.0.0 NEWLEAF_HTTP_PORT=5005
USER 10001:10001
EXPOSE 5005
# http.client, since urllib would follow an HTTP_PROXY that the container was given.
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", "import http.client, os, sys; \
server = http.client.HTTPConnection('127.0.0.1', int(os.environ['NEWLEAF_HTTP_PORT']), timeout=8); \
server.request('GET', '/ready'); sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["newleaf"]
CMD ["serve", "/model"]
