/* A Hydrant connector. hydrant.h explains each function, and the optional ones. */

#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <hydrant.h>

#include "queue.h"

/* How long an idle firehose sleeps before it looks again. */
#define POLL_MILLIS 20

static const hydrant_host *host;

// clang-format off
static const char INFO[] = HYDRANT_JSON({
    "name": "template",
    "schema": {
        "description": "Reads a queue of numbered files.",
        "type": "object",
        "required": ["folder"],
        "properties": {
            "folder": {"type": "string", "description": "The queue's folder."},
            "token": {"type": "string", "writeOnly": true, "description": "The queue's password, if it has one."},
            "follow": {"type": "boolean", "default": false, "description": "Wait for more messages at the end."}
        }
    },
    "selfTest": {"folder": "${dir}", "token": "open-sesame", "follow": true}
});
// clang-format on

typedef struct {
    const char *folder;
    const char *token;
    int32_t follow;
} config;

typedef struct {
    char *folder;
    int32_t follow;
    /* The number of the first message that has not been pushed. */
    uint64_t next;
    hydrant_services *services;
} firehose;

/* The host has held the config to the schema. The strings are good until the call returns. */
static config config_of(hydrant_call *call) {
    config read = {.folder = "", .token = ""};
    host->get_string(call, "/config/folder", &read.folder);
    host->get_string(call, "/config/token", &read.token);
    host->get_bool(call, "/config/follow", &read.follow);
    return read;
}

/* The host waits, and connects again. */
static hydrant_status outage(hydrant_call *call, const char *folder, int error) {
    return hydrant_failf(host, call, HYDRANT_RETRY, "cannot use %s: %s", folder, strerror(error));
}

static hydrant_status check(hydrant_call *call) {
    config given = config_of(call);
    if (!*given.folder || strlen(given.folder) > PATH_MAX / 2)
        return host->fail(call, HYDRANT_CONFIG, "folder: it is empty or too long");
    /* A position means something only in this queue. The token is no part of that. */
    host->set_string(call, "/identity", given.folder);
    return host->set_json(call, "/finite", given.follow ? "false" : "true");
}

static hydrant_status open_firehose(hydrant_call *call, hydrant_services *services, void **self) {
    config given = config_of(call);
    /* The position was stored in the same commit as the rows, so going on from it is exactly once. */
    uint64_t next = 0;
    hydrant_status status = host->get_uint(call, "/checkpoint/next", &next);
    if (status < 0)
        return status;
    int error = queue_log_in(given.folder, given.token);
    if (error == EPERM)
        return host->fail(call, HYDRANT_CONFIG, "token: the queue refuses it");
    if (error)
        return outage(call, given.folder, error);

    firehose *it = malloc(sizeof *it);
    char *folder = strdup(given.folder);
    if (!it || !folder) {
        free(it);
        free(folder);
        return host->fail(call, HYDRANT_STOP, "out of memory");
    }
    *it = (firehose){.folder = folder, .follow = given.follow, .next = next, .services = services};
    *self = it;
    return HYDRANT_OK;
}

static hydrant_status push_next(hydrant_call *call, firehose *it) {
    char name[24], *data;
    size_t length;
    snprintf(name, sizeof name, "%" PRIu64, it->next);
    int error = queue_read(it->folder, name, &data, &length);
    if (error == ENOENT)
        return hydrant_failf(host, call, HYDRANT_STOP, "message %s was dropped before it was read", name);
    if (error)
        return outage(call, it->folder, error);
    hydrant_record record = {
        .size = sizeof record,
        .bytes = {data, length},
        .flags = HYDRANT_RECORD_POSITION,
        .origin = it->folder,
        .position = it->next++,
    };
    hydrant_status status = host->push(call, &record);
    free(data);
    return status;
}

static hydrant_status fill(hydrant_call *call, void *self, uint32_t timeout_millis) {
    firehose *it = self;
    uint64_t count;
    int error;
    while (!(error = queue_count(it->folder, &count)) && count == it->next && it->follow && timeout_millis > 0) {
        uint32_t pause = timeout_millis < POLL_MILLIS ? timeout_millis : POLL_MILLIS;
        poll(NULL, 0, (int)pause);
        timeout_millis -= pause;
    }
    if (error)
        return outage(call, it->folder, error);
    if (count < it->next)
        return hydrant_failf(host, call, HYDRANT_STOP, "the queue ends before the stored position %" PRIu64, it->next);
    if (count == it->next)
        return it->follow ? HYDRANT_IDLE : HYDRANT_ENDED;

    hydrant_status status = HYDRANT_OK;
    while (status == HYDRANT_OK && it->next < count)
        status = push_next(call, it);
    host->metric(it->services, HYDRANT_GAUGE, "lag", NULL, 0, (double)(count - it->next));
    return status;
}

static hydrant_status commit(hydrant_call *call, void *self) {
    const firehose *it = self;
    return host->set_uint(call, "/changes/next", it->next);
}

static hydrant_status close_firehose(hydrant_call *call, void *self) {
    firehose *it = self;
    (void)call;
    free(it->folder);
    free(it);
    return HYDRANT_OK;
}

/* ---- For `hydrant plugins test`. ---- */

static hydrant_status feed(hydrant_call *call, const hydrant_bytes *records, size_t record_count) {
    config given = config_of(call);
    char number[24];
    uint64_t count;
    int error = queue_count(given.folder, &count);
    if (!error && count == 0)
        error = queue_write(given.folder, "token", given.token, strlen(given.token));
    for (size_t index = 0; !error && index < record_count; index++) {
        snprintf(number, sizeof number, "%" PRIu64, count++);
        error = queue_write(given.folder, number, records[index].data, records[index].length);
    }
    if (!error)
        error = queue_write(given.folder, "count", number, (size_t)snprintf(number, sizeof number, "%" PRIu64, count));
    return error ? outage(call, given.folder, error) : HYDRANT_OK;
}

static hydrant_status trim(hydrant_call *call) {
    config given = config_of(call);
    char path[PATH_MAX];
    uint64_t count;
    int error = queue_count(given.folder, &count);
    for (uint64_t number = 0; !error && number + 1 < count; number++) {
        snprintf(path, sizeof path, "%s/%" PRIu64, given.folder, number);
        error = unlink(path) == 0 || errno == ENOENT ? 0 : errno;
    }
    return error ? outage(call, given.folder, error) : HYDRANT_OK;
}

const hydrant_plugin *hydrant_plugin_init(uint32_t version, const hydrant_host *given) {
    static const hydrant_firehose type = {
        .size = sizeof type,
        .info = INFO,
        .check = check,
        .connect = open_firehose,
        .fill = fill,
        .commit = commit,
        .close = close_firehose,
        .feed = feed,
        .trim = trim,
    };
    static const hydrant_firehose *const firehoses[] = {&type, NULL};
    static const hydrant_plugin plugin = {
        .size = sizeof plugin,
        .name = "template-firehose",
        .version = "0.1.0",
        .firehoses = firehoses,
    };
    host = given;
    return hydrant_is_compatible(version, host) ? &plugin : NULL;
}
