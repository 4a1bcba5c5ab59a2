#!/bin/sh
# The job's status comes on stdin.
mail -s "The sales of $SIFTFS_PARAM_DAY were not loaded" ops@example.org
