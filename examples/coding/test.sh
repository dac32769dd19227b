#!/bin/sh
got=$(sh total.sh 2 3)
if [ "$got" != 5 ]; then
  echo "FAIL: 2 and 3 make $got"
  exit 1
fi
echo ok
