/* A pivot's columns come of its rows, so the query up to it is first run for their names. */
#pragma once

#include "engine/run/request.h"

/* Plans the request's query, which takes a run for each pivot. */
int request_plan(struct context *context, struct request *request, struct error *err);
