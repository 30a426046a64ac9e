/* Reads a file's lines, up to its end. A trim overwrites the lines that it drops with NULs. */

#define _POSIX_C_SOURCE 200809L

#include <stdlib.h>
#include <string.h>

#include "hydrant.h"

extern const hydrant_host *host;

// clang-format off
static const char INFO[] = HYDRANT_JSON({
    "name": "lines",
    "schema": {
        "description": "Reads lines.",
        "required": ["path"],
        "properties": {"path": {"type": "string", "description": "The file."}}
    },
    "selfTest": {"path": "${dir}/lines"}
});
// clang-format on

static FILE *open_file(hydrant_call *call, const char *mode) {
    const char *path = "";
    host->get_string(call, "/config/path", &path);
    FILE *file = fopen(path, mode);
    if (!file)
        host->fail(call, HYDRANT_CONFIG, "path: it cannot be opened");
    return file;
}

static hydrant_status check(hydrant_call *call) {
    return host->set_json(call, "", HYDRANT_JSON({"finite": true}));
}

static hydrant_status open_firehose(hydrant_call *call, hydrant_services *services, void **self) {
    int64_t offset = 0;
    (void)services;
    host->get_int(call, "/checkpoint/offset", &offset);
    if (!(*self = open_file(call, "rb")))
        return HYDRANT_CONFIG;
    fseek(*self, (long)offset, SEEK_SET);
    return HYDRANT_OK;
}

static hydrant_status fill(hydrant_call *call, void *self, uint32_t timeout_millis) {
    char *line = NULL;
    size_t capacity = 0;
    (void)timeout_millis;
    ssize_t length = getline(&line, &capacity, self);
    hydrant_record record = {.size = sizeof record, .bytes = {line, (size_t)length}, .flags = HYDRANT_RECORD_LINES};
    hydrant_status status = length < 0 ? HYDRANT_ENDED
                            : !*line   ? host->fail(call, HYDRANT_STOP, "lines were dropped")
                                       : host->push(call, &record);
    free(line);
    return status;
}

static hydrant_status commit(hydrant_call *call, void *self) {
    return host->set_int(call, "/changes/offset", ftell(self));
}

static hydrant_status close_firehose(hydrant_call *call, void *self) {
    (void)call;
    fclose(self);
    return HYDRANT_OK;
}

static hydrant_status feed(hydrant_call *call, const hydrant_bytes *records, size_t count) {
    FILE *file = open_file(call, "ab");
    for (size_t index = 0; file && index < count; index++) {
        fwrite(records[index].data, 1, records[index].length, file);
        fputc('\n', file);
    }
    return file && fclose(file) == 0 ? HYDRANT_OK : HYDRANT_STOP;
}

static hydrant_status trim(hydrant_call *call) {
    FILE *file = open_file(call, "r+b");
    if (!file)
        return HYDRANT_CONFIG;
    long last_start = 0, last_end = 0;
    for (int byte; (byte = fgetc(file)) != EOF;) {
        if (byte == '\n') {
            last_start = last_end;
            last_end = ftell(file);
        }
    }
    for (rewind(file); last_start > 0; last_start--)
        fputc(0, file);
    return fclose(file) == 0 ? HYDRANT_OK : HYDRANT_STOP;
}

const hydrant_firehose lines = {
    .size = sizeof lines,
    .info = INFO,
    .check = check,
    .connect = open_firehose,
    .fill = fill,
    .commit = commit,
    .close = close_firehose,
    .feed = feed,
    .trim = trim,
};
