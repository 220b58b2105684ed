#!/bin/sh
# Prints the subject of each commit since the last tag, or of all commits if there is none.
tag=$(git describe --tags --abbrev=0 2>/dev/null)
git log --no-merges --format=%s "${tag:+$tag..}HEAD"
