/*
 * Stands in for your source's client: a queue in a folder. The messages are the files 0, 1, 2 and so on, the file
 * `count` says how many there have been, and the file `token`, if it is there, holds a password.
 *
 * Each function returns 0 or an errno.
 */

#ifndef QUEUE_H
#define QUEUE_H

#include <stddef.h>
#include <stdint.h>

/* EPERM if the token is wrong. */
int queue_log_in(const char *folder, const char *token);
int queue_count(const char *folder, uint64_t *count);
/* On success the caller frees `*data`, which also ends in a NUL. */
int queue_read(const char *folder, const char *name, char **data, size_t *length);
/* A reader sees all of the file or none. */
int queue_write(const char *folder, const char *name, const void *data, size_t length);

#endif
