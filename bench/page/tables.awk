# Reads results files, then a page, and prints the page with new text between each marker
# `<!-- KIND JOB... -->` and the next `<!-- end -->`. A JOB is a pattern for whole job names, with
# ":float" or ":double" to keep to one scalar. The kinds:
#   machine   the notes above the benchmark's table
#   ratios    a column for each size; times and ratios of the slowest variant
#   list      a row for each job and peer, with its ratio at each size
#   losses    every size at which another library is faster
# The file `points` gets "job/peer D ratio" for the chart.

BEGIN {
  FS = "\t"
  nanoseconds["ns"] = 1; nanoseconds["us"] = 1e3; nanoseconds["ms"] = 1e6; nanoseconds["s"] = 1e9
}

function duration(text, parts) { split(text, parts, " "); return parts[1] * nanoseconds[parts[2]] }
function features(text) { sub(/.*[x=]/, "", text); return text }
function with_micro(text) { sub(/us/, "µs", text); return text }

function size_title(i, parts) {
  if (job[i] ~ /^compile/) return "`" variant[i] "`"
  if (split(size[i], parts, "x") < 2) return "D = " features(size[i])
  if (parts[1] ~ /^[1-9]0000+$/) parts[1] = substr(parts[1], 1, 1) "e" (length(parts[1]) - 1)
  return parts[1] "×" parts[2]
}

function ratio_text(i, text) {
  if (verdict[i] == "ANSWERS DIFFER") return "answers differ"
  text = sprintf(ratio[i] >= 10 ? "%.0f" : "%.2f", ratio[i])
  if (verdict[i] == "MISSED") text = "**" text "**"
  return target[i] == "" ? text : text " (" target[i] + 0 ")"
}

# Of several values for one cell, that of the lowest rank stays.
function put(row, column, text, rank) {
  if (!(row in has_row)) { has_row[row]; rows[++row_count] = row }
  if (!(column in has_column)) { has_column[column]; columns[++column_count] = column }
  if ((row, column) in cells && rank >= ranks[row, column]) return
  cells[row, column] = text
  ranks[row, column] = rank
}

# A row "TITLE<tab>TEXT" shows TEXT, among the other rows of that title.
function title_of(row) { sub(/\t.*/, "", row); return row }

function print_row(row, line, c) {
  line = row
  sub(/.*\t/, "", line)
  line = "| " line " |"
  for (c = 1; c <= column_count; c++) line = line " " cells[row, columns[c]] " |"
  print line
}

function print_table(r, s, c, line, rule, is_printed) {
  line = "| |"; rule = "|---|"
  for (c = 1; c <= column_count; c++) { line = line " " columns[c] " |"; rule = rule "---|" }
  print line "\n" rule
  for (r = 1; r <= row_count; r++) {
    for (s = r; s <= row_count; s++) {
      if (title_of(rows[s]) == title_of(rows[r]) && !is_printed[s]++) print_row(rows[s])
    }
  }
}

function add(i, title, column) {
  title = "`" job[i] "`" (scalar[i] == "float" ? " in `float`" : "")
  column = size_title(i)
  put(title, column, with_micro(time[i]), -duration(time[i]))
  if (share[i] != "" && size[i] !~ /=/) {
    put(title "\t· share of the limit", column, share[i], share[i] + 0)
  }
  if (group[i] != "") put(title "\t· against " group[i], column, ratio_text(i), rank_of(i))
}

function rank_of(i) { return verdict[i] == "ANSWERS DIFFER" ? -1 : ratio[i] }

function add_to_list(i, row, column) {
  row = "`" job[i] "`" (scalar[i] == "float" ? " in `float`" : "") " | " group[i]
  column = size_title(i)
  if (!((row, column) in cells)) sizes[row] = sizes[row] FS column
  put(row, column, ratio_text(i), rank_of(i))
}

function print_list(r, parts, p, line) {
  print "| Job | Peer | Size: ratio |\n|---|---|---|"
  for (r = 1; r <= row_count; r++) {
    line = ""
    for (p = split(sizes[rows[r]], parts); p > 1; p--) {
      line = parts[p] ": " cells[rows[r], parts[p]] (line == "" ? "" : "; ") line
    }
    print "| " rows[r] " | " line " |"
  }
}

function print_losses(i) {
  for (i = 1; i <= count; i++) {
    if (group[i] != "" && group[i] !~ /^blr/ && ratio[i] < 1) add_to_list(i)
  }
  print_list()
}

function print_machine(i, met, targets) {
  for (i = 1; i <= note_count; i++) print "- " notes[i]
  for (i = 1; i <= count; i++) { targets += target[i] != ""; met += verdict[i] == "met" }
  print "- " met " of " targets " comparisons with a target meet it."
}

function fill(marker, words, word_count, w, i) {
  split("", has_row); split("", has_column); split("", cells); split("", sizes)
  row_count = column_count = 0
  word_count = split(marker, words, " ")
  if (words[2] == "machine") return print_machine()
  if (words[2] == "losses") return print_losses()
  for (w = 3; w < word_count; w++) {
    for (i = 1; i <= count; i++) {
      if ((job[i] ":" scalar[i]) !~ ("^(" words[w] ")(:[a-z]+)?$")) continue
      if (words[2] == "ratios") add(i)
      else if (target[i] != "") add_to_list(i)
    }
  }
  if (row_count > 0) return words[2] == "ratios" ? print_table() : print_list()
  print "refresh: the results have nothing for " marker > "/dev/stderr"
  has_failed = 1
}

!page && /^# / {
  if (FNR == 1) note_count = 0
  notes[++note_count] = substr($0, 3)
}

!page && !/^# / && $1 != "job" {
  for (f = 1; f <= NF; f++) sub(/ +$/, "", $f)
  key = $1 FS $2 FS $3 FS $4 FS $14
  if (!(key in place)) place[key] = ++count
  n = place[key]
  job[n] = $1; size[n] = $2; scalar[n] = $3; variant[n] = $4; time[n] = $5
  share[n] = $7; ratio[n] = $11 + 0; target[n] = $12; verdict[n] = $13; group[n] = $14
}

page && /^<!-- end -->$/ { is_stale = 0 }
page && !is_stale { print }
page && /^<!-- (machine|ratios|list|losses) .*-->$/ {
  print ""; fill($0); print ""
  is_stale = 1
}

END {
  for (n = 1; n <= count; n++) {
    if (scalar[n] != "double" || group[n] == "") continue
    key = job[n] "/" group[n] FS features(size[n])
    if (!(key in least)) order[++point_count] = key
    if (!(key in least) || ratio[n] < least[key]) least[key] = ratio[n]
  }
  for (n = 1; n <= point_count; n++) print order[n] FS least[order[n]] > points
  exit has_failed
}
