#!/bin/sh
# Copies the example to a new folder and gives it the git history that `eval --replay` reads.
set -eu
copy=${1:?usage: make.sh NEW_FOLDER}
example=$(cd "$(dirname "$0")/.." && pwd)
mkdir "$copy"
cp -R "$example/." "$copy"
cd "$copy"

commit() {
    git add rpms
    GIT_AUTHOR_DATE=$1 GIT_COMMITTER_DATE=$1 git -c user.name=Example -c user.email=example@example.test \
        -c commit.gpgSign=false commit -q -m "$2"
}

git init -q
rm rpms/libquill/*.patch
cp history/libquill.spec rpms/libquill/
commit 2026-03-09T12:00:00Z "Import the packages"
cp "$example"/rpms/libquill/* rpms/libquill/
commit 2026-04-08T15:00:00Z "Backport CVE-2099-10001 fix to libquill"
