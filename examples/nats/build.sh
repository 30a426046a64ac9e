#!/bin/sh
# sh build.sh FILE: builds the plugin as FILE. Hydrant runs this when it is given the folder.
set -eu
# The linker runs in another folder, so the path must be absolute.
sdk=$(cd "../../plugin-api" && pwd)
CGO_ENABLED=1 go build -buildmode=c-shared -trimpath \
  -ldflags "-extldflags '\"-Wl,--version-script=$sdk/c/exports.map\"'" -o "$1" .
