#include "formats/files/grid/tables.h"

#include "engine/base/waiting.h"
#include "formats/files/grid/ranges.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_LISTED = 6 };

#define WAYS_OUT "read:table=N picks one, and read:table=all reads them as one"

struct search {
    struct grid *grid;
    struct key_table tables;  /* by their headers' hashes */
    struct table_shape shape; /* of the section being read */
    uint32_t number;          /* of its table, from 1 */
    uint64_t begin, end;      /* of that section; any title that follows it lies past the end */

    uint64_t first_end; /* of the last section before the second table */
    uint32_t wanted;
    struct buffer *ranges;
    struct grid_row headers[MOST_LISTED];
    struct excerpt names[MOST_LISTED];
};

static struct excerpt header_excerpt(struct sample *sample)
{
    char names[sizeof(struct excerpt) + 8];
    size_t size = 0;
    for (uint32_t column = 0; column < sample->rows[sample->header].cell_count; column++) {
        struct text name = sample_text(sample, sample->header, column);
        if (size && name.size && size < sizeof names)
            names[size++] = ',';
        name.size = MIN(name.size, sizeof names - size);
        size = (size_t)((char *)mempcpy(names + size, name.data, name.size) - names);
    }
    return excerpt_of((struct text){names, size});
}

static void end_section(struct search *search, uint64_t end)
{
    if (search->number && search->number == search->wanted)
        buffer_append(search->ranges, &(struct range){search->begin, end}, sizeof(struct range));
}

/* A key table reads past its keys. */
struct header_key {
    uint64_t hash, slack[SLACK_BYTES / 8];
};

static struct text key_text(const struct header_key *key)
{
    return (struct text){(const char *)key, sizeof key->hash};
}

static int begin_section(struct search *search, struct sample *sample)
{
    const struct grid_row *header = &sample->rows[sample->header];
    uint32_t known = search->tables.count;
    end_section(search, search->end);
    search->shape = sample_shape(sample);
    search->first_end = known == 1 ? search->end : search->first_end;
    uint32_t id = key_table_add(&search->tables,
                                key_text(&(struct header_key){.hash = search->shape.header_hash}));
    if (id == KEY_ABSENT)
        return error_no_memory(search->grid->err);
    search->number = id + 1;
    search->begin = id == known ? header->offset : header->end;
    search->end = header->end;
    if (id == known && id < MOST_LISTED) {
        search->headers[id] = *header;
        search->names[id] = header_excerpt(sample);
    }
    search->grid->seek(search->grid, header->end);
    return 0;
}

static int read_block(struct grid *grid, uint64_t offset, struct sample *block, struct arena *arena)
{
    grid->seek(grid, offset);
    if (sample_read(block, grid, UINT64_MAX, true, arena) < 0)
        return error_status(grid->err);
    sample_find_header(block, true);
    return arena->failed ? error_no_memory(grid->err) : 0;
}

static uint64_t header_hash(struct sample *block)
{
    const struct grid_row *header = &block->rows[block->header];
    return block->count && header->cells
               ? cells_hash(header->cells, header->cell_count, block->arena)
               : 0;
}

/* `row` follows a gap. */
static int take_block(struct search *search, const struct grid_row *row)
{
    SCOPED_ARENA arena = {0};
    struct sample block;
    if (read_block(search->grid, row->offset, &block, &arena) < 0)
        return error_status(search->grid->err);
    if (key_table_find(&search->tables,
                       key_text(&(struct header_key){.hash = header_hash(&block)})) != KEY_ABSENT ||
        sample_starts_table(&block, &search->shape))
        return begin_section(search, &block);
    uint64_t end = block.count ? block.rows[block.count - 1].end : row->end;
    if (!sample_is_title(&block, search->shape.fields))
        search->end = end;
    search->grid->seek(search->grid, end);
    return arena.failed ? error_no_memory(search->grid->err) : 0;
}

/* Returns 1 if it stopped at `end`, before the last row. */
static int find_tables(struct search *search, struct sample *first, uint64_t end)
{
    struct grid *grid = search->grid;
    struct grid_row row;
    int status = begin_section(search, first);
    while (status == 0 && (status = grid->next(grid, &row, NULL)) > 0 && row.offset < end) {
        search->end = row.after_gap ? search->end : row.end;
        status = cancel_is_requested() ? error_cancelled(grid->err)
                 : row.after_gap       ? take_block(search, &row)
                                       : 0;
    }
    end_section(search, UINT64_MAX);
    return status;
}

static int refuse_with_list(struct search *search, const char *opening, bool may_go_on)
{
    struct grid *grid = search->grid;
    uint32_t count = search->tables.count;
    SCOPED_BUFFER list = {0};
    for (uint32_t id = 0; id < MIN(count, MOST_LISTED); id++) {
        uint64_t number;
        if (grid->number(grid, search->headers[id].offset, &number) < 0)
            return error_status(grid->err);
        buffer_printf(&list, "%s%u at %s %" PRIu64 " (%s)", id ? ", " : "", id + 1,
                      grid->is_ragged ? "row" : "line", number, search->names[id].text);
    }
    return list.failed ? error_no_memory(grid->err)
                       : error_set(grid->err, EINVAL, "%s %u table%s%s: %s%s; " WAYS_OUT, opening,
                                   count, count == 1 ? "" : "s", may_go_on ? " or more" : "",
                                   list.data, count > MOST_LISTED ? ", ..." : "");
}

int tables_pick(struct grid *grid, struct sample *first, uint32_t number, struct buffer *ranges)
{
    struct search search = {.grid = grid, .wanted = number, .ranges = ranges};
    int status = find_tables(&search, first, UINT64_MAX);
    if (status == 0 && number > search.tables.count)
        status = refuse_with_list(&search, "there is no such table, only", false);
    key_table_free(&search.tables);
    return status < 0 ? status : buffer_check(ranges, grid->err);
}

int tables_refuse_several(struct grid *grid, struct sample *first, uint64_t end, uint64_t first_bad,
                          uint64_t *fault_offset)
{
    struct search search = {.grid = grid};
    int status = find_tables(&search, first, end);
    if (status >= 0 && search.tables.count > 1 && first_bad >= search.first_end) {
        *fault_offset = search.headers[1].offset;
        status = refuse_with_list(&search, "there are", status);
    }
    key_table_free(&search.tables);
    return MIN(status, 0);
}

int tables_examine(struct grid *grid, const struct file_schema *file_schema, uint64_t offset,
                   struct section *out)
{
    const struct layout *layout = layout_of(file_schema);
    const struct table_shape shape = {layout->header_hash, layout_measures(file_schema),
                                      layout->header_fields};
    SCOPED_ARENA arena = {0};
    struct sample block;
    if (read_block(grid, offset, &block, &arena) < 0)
        return error_status(grid->err);
    if (block.count && sample_is_title(&block, shape.fields) &&
        read_block(grid, block.rows[block.count - 1].end, &block, &arena) < 0)
        return error_status(grid->err);
    /* A header that is broken has no hash, and neither has the end of the file. */
    out->kind = layout->has_header && shape.header_hash && header_hash(&block) == shape.header_hash
                    ? SECTION_REPEATS_HEADER
                : sample_starts_table(&block, &shape) ? SECTION_IS_OTHER_TABLE
                                                      : SECTION_GOES_ON;
    out->header = block.rows[block.header];
    out->header.cells = NULL;
    if (out->kind == SECTION_IS_OTHER_TABLE)
        snprintf(out->reason, sizeof out->reason, "a second table starts here (%s); " WAYS_OUT,
                 header_excerpt(&block).text);
    return arena.failed ? error_no_memory(grid->err) : 0;
}
