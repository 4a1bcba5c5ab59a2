/* The files and folders that jobs keep. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/path.h"
#include "engine/cache/result.h"

/* Random hex digits; empty for none. */
struct id {
    char text[33];
};
struct id id_new(void);

/* Appends the names in a folder, in byte order, as const char *. An absent folder has none. */
int folder_names(const char *path, struct arena *arena, struct buffer *names, struct error *err);
int folder_sync(const char *path, struct error *err);
/* Removes as much as it can, and follows no link. */
void folder_remove(const char *path);

/* Reads at most `most` bytes, and leaves a NUL past them. */
int file_load(const char *path, size_t most, struct buffer *out, struct error *err);
/* Copies a file, a link or a whole folder to a new name, with its mode and time. */
int file_copy(const char *from, const char *to, struct error *err);

/* A new file as an output. Starts as FILE_OUTPUT_CLOSED. */
struct file_output {
    struct restartable base;
    int fd;
    uint64_t size;
    struct path path;
};

#define FILE_OUTPUT_CLOSED ((struct file_output){.fd = -1})
#define SCOPED_FILE_OUTPUT __attribute__((cleanup(file_output_close))) struct file_output

/* EEXIST if the name is taken. */
int file_output_open(struct file_output *file, const char *path, struct error *err);
/* Makes the bytes durable, and closes the file. */
int file_output_commit(struct file_output *file, struct error *err);
void file_output_close(struct file_output *file);

/* An output that gathers bytes in memory. */
struct memory_output {
    struct restartable base;
    struct buffer *bytes;
};
struct memory_output memory_output_into(struct buffer *bytes);

/* An output that passes its bytes on, and so cannot start again. */
struct forwarder {
    struct restartable base;
    struct output *to;
};
struct forwarder forwarder_to(struct output *to);
