FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/ralph ./cmd/ralph

FROM node:22-bookworm-slim
# mise provides the languages' own toolchains. Dependencies with native code also need a compiler and headers.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
    build-essential ca-certificates curl git git-lfs pkg-config tini unzip xz-utils \
    python-is-python3 python3-dev python3-pip python3-venv \
 && rm -rf /var/lib/apt/lists/*

# The package's preinstall script fetches the program for this processor.
ARG MISE_VERSION=2026.4.20
RUN npm install --global --allow-scripts=@jdxcode/mise "@jdxcode/mise@$MISE_VERSION" \
 && npm cache clean --force \
 && mise --help >/dev/null

# The package's postinstall script puts the program in place.
ARG CLAUDE_CODE_VERSION=2.1.358
RUN npm install --global --allow-scripts=@anthropic-ai/claude-code "@anthropic-ai/claude-code@$CLAUDE_CODE_VERSION" \
 && npm cache clean --force \
 && claude --version

# PostgreSQL and others refuse to run as root, or as a user with no name.
RUN groupadd --gid 10001 ralph \
 && useradd --uid 10001 --gid ralph --create-home ralph \
 && install -d -o ralph -g ralph -m 0700 /var/lib/ralph
COPY --from=build /out/ralph /usr/local/bin/ralph

# Only /var/lib/ralph and /tmp need to be writable.
ENV RALPH_LISTEN=:3000 RALPH_DATA_DIR=/var/lib/ralph/data
USER 10001:10001
WORKDIR /var/lib/ralph
EXPOSE 3000
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
  CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:3000/readyz"]
ENTRYPOINT ["tini", "--", "ralph"]
CMD ["serve"]
