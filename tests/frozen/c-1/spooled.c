/*
 * At each connect, the config's ids count as input that was pushed: they go to the spool, and are read back from it.
 * An id is handed over as a transaction of two fills, of which the second is empty.
 */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "hydrant.h"

#define NOON 1714996800000

extern const hydrant_host *host;

// clang-format off
static const char INFO[] = HYDRANT_JSON({
    "name": "spooled",
    "requires": ["spool"],
    "schema": {
        "description": "Spools ids.",
        "type": "object",
        "properties": {
            "ids": {"type": "array", "items": {"type": "integer"}, "description": "The input."},
            "weight": {"type": "number", "default": 7.5, "description": "Becomes the side field n."},
            "tags": {"type": "object", "description": "Its first key is part of the identity."},
            "crash": {"type": "boolean", "description": "Fail once the input is in the spool."},
            "hold": {"type": "boolean", "description": "Hand nothing over until the host stops."}
        }
    }
});
// clang-format on

typedef struct {
    hydrant_services *services;
    uint64_t floor;
    int32_t is_holding, is_mid_transaction, reads_n;
    double weight;
} firehose;

typedef struct {
    uint64_t position;
    int64_t id;
} entry;

static hydrant_status take_one(void *context, uint64_t position, hydrant_bytes bytes) {
    entry *taken = context;
    if (bytes.length != sizeof taken->id)
        return HYDRANT_STOP;
    taken->position = position;
    memcpy(&taken->id, bytes.data, bytes.length);
    return HYDRANT_FULL;
}

static hydrant_status check(hydrant_call *call) {
    const char *tag = "untagged";
    host->get_key(call, "/config/tags", 0, &tag);
    return host->set_string(call, "/identity", tag);
}

static hydrant_status open_firehose(hydrant_call *call, hydrant_services *services, void **self) {
    firehose made = {.services = services, .reads_n = host->reads_field(call, "n")};
    size_t count = 0;
    int32_t crashes = 0;
    host->get_uint(call, "/spoolFloor", &made.floor);
    host->get_double(call, "/config/weight", &made.weight);
    host->get_bool(call, "/config/hold", &made.is_holding);
    host->get_bool(call, "/config/crash", &crashes);
    host->get_count(call, "/config/ids", &count);
    for (size_t index = 0; index < count; index++) {
        char pointer[40];
        int64_t id = 0;
        uint64_t first;
        snprintf(pointer, sizeof pointer, "/config/ids/%zu", index);
        host->get_int(call, pointer, &id);
        hydrant_status status = host->spool_append(services, &(hydrant_bytes){&id, sizeof id}, 1, &first);
        if (status < 0)
            return status;
    }
    if (crashes)
        return hydrant_failf(host, call, HYDRANT_STOP, "crashed with %zu ids in the spool", count);
    if (!(*self = malloc(sizeof made)))
        return host->fail(call, HYDRANT_STOP, "out of memory");
    memcpy(*self, &made, sizeof made);
    host->log(HYDRANT_LOG_INFO, "frozen-c", "built on version 1 of the C interface");
    return HYDRANT_OK;
}

static hydrant_status fill(hydrant_call *call, void *self, uint32_t timeout_millis) {
    firehose *it = self;
    (void)timeout_millis;
    if (it->is_holding || it->is_mid_transaction) {
        it->is_mid_transaction = 0;
        return HYDRANT_IDLE;
    }
    entry next;
    hydrant_status status = host->spool_read(it->services, it->floor, take_one, &next);
    if (status != HYDRANT_FULL)
        return status < 0 ? status : HYDRANT_ENDED;

    char json[128], weight[32];
    const char *time_key = host->quote(call, (hydrant_bytes){"time", 4});
    int length = snprintf(json, sizeof json, "{%s:%" PRId64 ",\"id\":%" PRId64 "}", time_key, (int64_t)NOON, next.id);
    hydrant_field side = {"n", {weight, (size_t)snprintf(weight, sizeof weight, "%g", 2 * it->weight)}};
    hydrant_record record = {
        .size = sizeof record,
        .bytes = {json, (size_t)length},
        .flags = HYDRANT_RECORD_JSON | HYDRANT_RECORD_POSITION | HYDRANT_RECORD_TIME,
        .origin = "the spool",
        .position = (uint64_t)next.id,
        .time = NOON + 1,
        .unreadable = next.id == 2 ? "it is two" : NULL,
        .side = &side,
        .side_count = (size_t)it->reads_n,
    };
    hydrant_field label = {"of", {"c", 1}};
    host->metric(it->services, HYDRANT_GAUGE, "reached", &label, 1, (double)next.id);
    host->metric(it->services, HYDRANT_COUNTER, "pushed_total", NULL, 0, 1);
    it->floor = next.position + 1;
    it->is_mid_transaction = 1;
    return host->push(call, &record);
}

static uint32_t progress(void *self) {
    const firehose *it = self;
    return it->is_mid_transaction ? HYDRANT_MID_TRANSACTION : it->is_holding ? HYDRANT_BOUNDARY : HYDRANT_COMMIT_NOW;
}

static hydrant_status commit(hydrant_call *call, void *self) {
    const firehose *it = self;
    if (it->is_mid_transaction)
        return host->fail(call, HYDRANT_STOP, "a commit within a transaction");
    host->set_int(call, "/changes/a~1b/sign", -1);
    return host->set_uint(call, "/spoolFloor", it->floor);
}

static hydrant_status committed(hydrant_call *call, void *self) {
    const char *changes = "";
    char line[128];
    (void)self;
    host->get_json(call, "/changes", &changes);
    snprintf(line, sizeof line, "stored %s", changes);
    host->log(HYDRANT_LOG_WARN, "frozen-c", line);
    return HYDRANT_OK;
}

static hydrant_status deactivate(hydrant_call *call, void *self) {
    (void)call;
    ((firehose *)self)->is_holding = 0;
    return HYDRANT_DRAIN;
}

static hydrant_status close_firehose(hydrant_call *call, void *self) {
    (void)call;
    free(self);
    return HYDRANT_OK;
}

/* Adds the id that --to names to the spool. */
static hydrant_status reset(hydrant_call *call, hydrant_services *services) {
    const char *to;
    (void)services;
    if (host->get_kind(call, "/argument/to") != HYDRANT_KIND_STRING || host->get_string(call, "/argument/to", &to))
        return host->fail(call, HYDRANT_CONFIG, "give an id with --to");
    int64_t id = strtoll(to, NULL, 10);
    host->set_string(call, "/steps/-", "Add an id.");
    host->set_json(call, "/changes/a~1b", "null");
    return host->set_bytes(call, "/spoolEntries/-", (hydrant_bytes){&id, sizeof id});
}

const hydrant_firehose spooled = {
    .size = sizeof spooled,
    .info = INFO,
    .check = check,
    .connect = open_firehose,
    .fill = fill,
    .progress = progress,
    .commit = commit,
    .committed = committed,
    .deactivate = deactivate,
    .close = close_firehose,
    .reset = reset,
};
