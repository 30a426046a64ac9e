#define _POSIX_C_SOURCE 200809L

#include "queue.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int queue_read(const char *folder, const char *name, char **data, size_t *length) {
    char path[PATH_MAX];
    struct stat about;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file)
        return errno;
    *length = fstat(fileno(file), &about) == 0 ? (size_t)about.st_size : 0;
    *data = calloc(*length + 1, 1);
    int error = !*data ? ENOMEM : fread(*data, 1, *length, file) != *length ? EIO : 0;
    fclose(file);
    if (error)
        free(*data);
    return error;
}

int queue_write(const char *folder, const char *name, const void *data, size_t length) {
    char partial[PATH_MAX], path[PATH_MAX];
    snprintf(partial, sizeof partial, "%s/partial", folder);
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(partial, "wb");
    if (!file)
        return errno;
    size_t written = fwrite(data, 1, length, file);
    return fclose(file) != 0 || written != length || rename(partial, path) != 0 ? errno : 0;
}

int queue_count(const char *folder, uint64_t *count) {
    char *text;
    size_t length;
    int error = queue_read(folder, "count", &text, &length);
    *count = 0;
    if (error)
        return error == ENOENT && access(folder, F_OK) == 0 ? 0 : error;
    error = sscanf(text, "%" SCNu64, count) == 1 ? 0 : EINVAL;
    free(text);
    return error;
}

int queue_log_in(const char *folder, const char *token) {
    char *expected;
    size_t length;
    int error = queue_read(folder, "token", &expected, &length);
    if (error)
        return error == ENOENT ? 0 : error;
    expected[strcspn(expected, "\n")] = '\0';
    error = strcmp(expected, token) == 0 ? 0 : EPERM;
    free(expected);
    return error;
}
