#!/bin/sh
# sh build.sh FILE: builds the plugin as FILE. Hydrant runs this when it is given the folder.
set -eu
sdk="../../plugin-api"
${CC:-cc} -std=c99 -O2 -g -Wall -Wextra ${CFLAGS:-} -shared -fPIC -I"$sdk/c" \
  -Wl,--version-script="$sdk/c/exports.map" -Wl,--no-undefined -o "$1" ./*.c -lsqlite3
