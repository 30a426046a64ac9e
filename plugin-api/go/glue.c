/* Joins the host's tables of function pointers to the Go code. A connection's `self` is a cgo.Handle. */

#define _XOPEN_SOURCE 700

#include "glue.h"

#include <signal.h>
#include <stdlib.h>

#include "_cgo_export.h"

/* The size of the signal stack that Go gives its own threads. */
#define GO_SIGNAL_STACK_BYTES (32 * 1024)

static const hydrant_host *host;

/*
 * Go handles signals, such as those that preempt a goroutine or report a nil pointer, on the thread's signal stack. It
 * keeps the one that it finds, and that of a Rust thread is smaller than Go counts on. With none, Go sets up its own.
 */
static void prepare_thread(void) {
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE) && stack.ss_size < GO_SIGNAL_STACK_BYTES) {
        stack.ss_flags = SS_DISABLE;
        sigaltstack(&stack, NULL);
    }
}

#define IN_GO(call) (prepare_thread(), call)

static hydrant_status check(hydrant_call *call) {
    return IN_GO(goCheck(call));
}

static hydrant_status open_firehose(hydrant_call *call, hydrant_services *services, void **self) {
    uintptr_t handle = 0;
    hydrant_status status = IN_GO(goConnect(call, services, &handle));
    *self = (void *)handle;
    return status;
}

static hydrant_status fill(hydrant_call *call, void *self, uint32_t timeout_millis) {
    return IN_GO(goFill(call, (uintptr_t)self, timeout_millis));
}

static uint32_t progress(void *self) {
    return IN_GO(goProgress((uintptr_t)self));
}

static hydrant_status commit(hydrant_call *call, void *self) {
    return IN_GO(goCommit(call, (uintptr_t)self));
}

static hydrant_status committed(hydrant_call *call, void *self) {
    return IN_GO(goCommitted(call, (uintptr_t)self));
}

static hydrant_status deactivate(hydrant_call *call, void *self) {
    return IN_GO(goDeactivate(call, (uintptr_t)self));
}

static hydrant_status close_firehose(hydrant_call *call, void *self) {
    return IN_GO(goClose(call, (uintptr_t)self));
}

static hydrant_status feed(hydrant_call *call, const hydrant_bytes *records, size_t count) {
    return IN_GO(goFeed(call, (hydrant_bytes *)records, count));
}

static hydrant_status trim(hydrant_call *call) {
    return IN_GO(goTrim(call));
}

static hydrant_status reset(hydrant_call *call, hydrant_services *services) {
    return IN_GO(goReset(call, services));
}

const hydrant_plugin *hydrant_plugin_init(uint32_t version, const hydrant_host *given) {
    if (!hydrant_is_compatible(version, given))
        return NULL;
    host = given;
    return IN_GO(goDescribe());
}

hydrant_plugin *new_plugin(const char *name, const char *version, size_t firehose_count) {
    static hydrant_plugin plugin;
    hydrant_firehose *tables = calloc(firehose_count + 1, sizeof *tables);
    const hydrant_firehose **list = calloc(firehose_count + 1, sizeof *list);
    if (!tables || !list) {
        free(tables);
        free(list);
        return NULL;
    }
    for (size_t index = 0; index < firehose_count; index++)
        list[index] = &tables[index];
    plugin = (hydrant_plugin){.size = sizeof plugin, .name = name, .version = version, .firehoses = list};
    return &plugin;
}

void add_firehose(hydrant_plugin *plugin, size_t index, const char *info, bool has_connect, bool has_feed,
                  bool has_trim, bool has_reset) {
    *(hydrant_firehose *)plugin->firehoses[index] = (hydrant_firehose){
        .size = sizeof(hydrant_firehose),
        .info = info,
        .check = check,
        .connect = has_connect ? open_firehose : NULL,
        .fill = fill,
        .progress = progress,
        .commit = commit,
        .committed = committed,
        .deactivate = deactivate,
        .close = close_firehose,
        .feed = has_feed ? feed : NULL,
        .trim = has_trim ? trim : NULL,
        .reset = has_reset ? reset : NULL,
    };
}

hydrant_status host_fail(hydrant_call *call, hydrant_status status, const char *message) {
    return host->fail(call, status, message);
}

void host_log(uint32_t level, const char *plugin, const char *line) {
    /* Go's init functions may log before the host has said how. */
    if (host)
        host->log(level, plugin, line);
}

hydrant_status host_get_json(hydrant_call *call, const char *pointer, const char **out) {
    return host->get_json(call, pointer, out);
}

hydrant_status host_set_answer(hydrant_call *call, const char *json) {
    return host->set_json(call, "", json);
}

hydrant_status host_push(hydrant_call *call, const hydrant_record *record) {
    return host->push(call, record);
}

void host_metric(hydrant_services *services, uint32_t kind, const char *name, const hydrant_field *labels, size_t count,
                 double value) {
    host->metric(services, kind, name, labels, count, value);
}

hydrant_status host_spool_append(hydrant_services *services, const hydrant_bytes *entries, size_t count,
                                 uint64_t *first) {
    return host->spool_append(services, entries, count, first);
}

static hydrant_status take_spool_entry(void *handle, uint64_t position, hydrant_bytes entry) {
    return goSpoolEntry((uintptr_t)handle, position, entry);
}

hydrant_status host_spool_read(hydrant_services *services, uint64_t from, uintptr_t handle) {
    return host->spool_read(services, from, take_spool_entry, (void *)handle);
}
