# Prints one part's tables, with their figures filled in. The first file is the output of
# go test, and the second is tables.md. It fails if a figure is not in the output.

# A benchmark's line has its name and count, and then pairs of a value and a unit.
NR == FNR && /^Benchmark/ {
  name = substr($1, length("Benchmark") + 1)
  sub(/-[0-9]+$/, "", name)
  for (i = 3; i < NF; i += 2) figures[name, $(i + 1)] = $i
}

# A test logs its figures as "file.go:1: label: value".
NR == FNR && /^=== RUN/ { test = $3 }
NR == FNR && split($0, logged, ": ") == 3 { figures[test, logged[2]] = logged[3] }

NR == FNR { next }

/^## / {
  wanted = $2 == part
  next
}

wanted {
  while (match($0, /\{[^}]*\}/)) {
    $0 = substr($0, 1, RSTART - 1) figure(substr($0, RSTART + 1, RLENGTH - 2)) substr($0, RSTART + RLENGTH)
  }
  print
}

END { exit missing }

function figure(placeholder, field, count, value) {
  count = split(placeholder, field, "; ")
  if (!((field[1], field[2]) in figures)) {
    print "the output has no " placeholder > "/dev/stderr"
    missing = 1
    return "–"
  }
  value = figures[field[1], field[2]]
  if (value ~ /[a-zA-Z]/) return value # it has its own unit
  value /= count == 3 ? field[3] : 1
  return sprintf(value < 100 ? "%.3g" : "%.0f", value)
}
