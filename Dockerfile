FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/sworn-cli --root /installed

# The certificate authorities and the time zones are in the binary.
FROM debian:bookworm-slim
RUN useradd --system --uid 7401 sworn && install --directory --owner sworn --mode 0700 /var/lib/sworn
COPY --from=build /installed/bin/sworn /usr/local/bin/
USER 7401
WORKDIR /var/lib/sworn
ENV XDG_STATE_HOME=/var/lib/sworn/state
VOLUME /var/lib/sworn
EXPOSE 7401/tcp 7401/udp
ENTRYPOINT ["sworn"]
CMD ["serve", "--data", "data", "--listen", "0.0.0.0:7401"]
