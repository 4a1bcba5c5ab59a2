/* Writes one new file. A small one goes in one request, and a larger one streams. */
#pragma once

#include "formats/stores/hdfs/webhdfs.h"

/* Set the first four fields; the rest starts zeroed. */
struct hdfs_upload {
    struct output output; /* with hdfs_upload_write */
    struct hdfs *hdfs;
    const char *path;
    const char *operation; /* CREATE, with its parameters */
    struct buffer held;
    struct http_call *call;
    struct http_reply reply;
    uint64_t size;
};

int hdfs_upload_write(struct output *output, struct text bytes, struct error *err);
int hdfs_upload_finish(struct hdfs_upload *upload, struct error *err);
void hdfs_upload_free(struct hdfs_upload *upload);
