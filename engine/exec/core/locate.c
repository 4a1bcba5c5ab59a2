#include "engine/exec/core/locate.h"

#include <inttypes.h>

/* A line ends with LF, CR LF or CR. */
static void count_lines(struct locator *locator, const char *bytes, size_t size)
{
    uint64_t ends = bytes[0] == '\r' || (bytes[0] == '\n' && !locator->after_return);
    for (size_t at = 1; at < size; at++)
        ends += (bytes[at] == '\r') | ((bytes[at] == '\n') & (bytes[at - 1] != '\r'));
    locator->line += ends;
    locator->offset += size;
    locator->after_return = bytes[size - 1] == '\r';
}

int locator_seek(struct locator *locator, struct context *context, struct origin origin,
                 struct error *err)
{
    const struct numbered_file *file = context_file(context, origin.file);
    if (file != locator->file) {
        if (locator->input && input_verify(locator->input, err) < 0)
            return error_status(err);
        locator_free(locator);
        *locator = (struct locator){.file = file, .line = 1};
        if (input_open(file->input, false, &locator->input, err) < 0)
            return error_status(err);
    }
    if (file->input->format->renumber) {
        uint64_t from = locator->offset;
        locator->offset = origin.offset;
        return file->input->format->renumber(locator->input, from, origin.offset, &locator->line,
                                             err);
    }
    if (file->input->format->offset_unit) {
        locator->line = origin.offset;
        return 0;
    }
    while (locator->offset < origin.offset && !context->progress->cancelled) {
        if (locator->offset == locator->block_offset + locator->block.size) {
            locator->block_offset = locator->offset;
            locator->block.size = 0;
            ssize_t got =
                input_append(locator->input, &locator->block, 128 * KIB, locator->offset, err);
            if (got <= 0)
                return (int)got;
        }
        size_t at = locator->offset - locator->block_offset;
        count_lines(locator, locator->block.data + at,
                    MIN(locator->block.size - at, origin.offset - locator->offset));
    }
    return 0;
}

void locator_free(struct locator *locator)
{
    input_close(&locator->input);
    buffer_free(&locator->block);
}

int locate_fault(struct context *context, struct origin origin, const struct error *fault,
                 struct error *err)
{
    SCOPED_LOCATOR locator = {0};
    if (!origin.file)
        return error_copy(err, fault);
    if (origin.offset & OFFSET_PLACELESS) {
        const struct numbered_file *file = context_file(context, origin.file);
        return error_set(err, fault->code, "%s: %s", file->input->path, fault->message);
    }
    int status = locator_seek(&locator, context, origin, err);
    if ((locator.input ? input_conclude(locator.input, status, err) : status) < 0)
        return error_status(err);
    const char *unit = locator.file->input->format->offset_unit;
    return error_set(err, fault->code, "%s:%s%s%s%" PRIu64 ": %s", locator.file->input->path,
                     unit ? " " : "", unit ? unit : "", unit ? " " : "", locator.line,
                     fault->message);
}
