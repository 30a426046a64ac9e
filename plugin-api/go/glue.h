/* What the Go code calls in glue.c. Go can neither call through a function pointer nor make one. */

#ifndef HYDRANT_GLUE_H
#define HYDRANT_GLUE_H

#include <stdbool.h>

#include <hydrant.h>

/* NULL if there is no memory. */
hydrant_plugin *new_plugin(const char *name, const char *version, size_t firehose_count);
void add_firehose(hydrant_plugin *plugin, size_t index, const char *info, bool has_connect, bool has_feed,
                  bool has_trim, bool has_reset);

hydrant_status host_fail(hydrant_call *call, hydrant_status status, const char *message);
void host_log(uint32_t level, const char *plugin, const char *line);
hydrant_status host_get_json(hydrant_call *call, const char *pointer, const char **out);
hydrant_status host_set_answer(hydrant_call *call, const char *json);
hydrant_status host_push(hydrant_call *call, const hydrant_record *record);
void host_metric(hydrant_services *services, uint32_t kind, const char *name, const hydrant_field *labels, size_t count,
                 double value);
hydrant_status host_spool_append(hydrant_services *services, const hydrant_bytes *entries, size_t count,
                                 uint64_t *first);
hydrant_status host_spool_read(hydrant_services *services, uint64_t from, uintptr_t handle);

#endif
