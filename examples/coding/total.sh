#!/bin/sh
# Prints the sum of its arguments. It has a bug, for the coding agent to find.
sum=0
for n; do
  sum=$((sum - n))
done
echo "$sum"
