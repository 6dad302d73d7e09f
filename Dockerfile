# By default the binary is built here. To use one from a release, unpack it beside this file and pass
# --build-arg BINARY=prebuilt.
ARG BINARY=built

FROM docker.io/library/rust:1.95-bookworm AS built
WORKDIR /source
COPY . .
RUN mkdir -p /image/state && cp "$(scripts/build)" /image/depsilo

FROM scratch AS prebuilt
WORKDIR /image/state
COPY depsilo /image/depsilo

FROM ${BINARY} AS binary

FROM scratch
COPY --from=binary /image/depsilo /depsilo
COPY --from=binary --chown=10001:10001 /image/state /var/lib/depsilo
ENV PATH=/ DEPSILO_STATE_DIR=/var/lib/depsilo DEPSILO_SERVER_HOST=0.0.0.0 TMPDIR=/var/lib/depsilo
USER 10001:10001
VOLUME /var/lib/depsilo
EXPOSE 23333
HEALTHCHECK --interval=30s --timeout=5s CMD ["/depsilo", "healthcheck"]
ENTRYPOINT ["/depsilo"]
CMD ["serve"]
