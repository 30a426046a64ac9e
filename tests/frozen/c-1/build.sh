#!/bin/sh
set -eu
${CC:-cc} -std=c99 -Wall -Wextra ${CFLAGS:-} -shared -fPIC -Wl,--version-script=exports.map -o "$1" ./*.c
