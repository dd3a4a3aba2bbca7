# Draws the ratios in the file `points`, which tables.awk writes.
set terminal svg size 960,470 font "sans-serif,13" background "white" noenhanced
set datafile separator "\t"
set logscale xy
set yrange [0.45:60]
set ytics out nomirror ("0.5" 0.5, "1" 1, "2" 2, "5" 5, "10" 10, "20" 20, "50" 50)
set xtics out nomirror ("2" 2, "8" 8, "32" 32, "128" 128, "512" 512, "2,048" 2048)
set border 3 linecolor "#666666"
set grid ytics linetype 1 linecolor "#e4e4e4"
set xlabel "features, D"
set bmargin 10
set arrow from graph 0, first 1 to graph 1, first 1 nohead dashtype 2 linecolor "#333333" front
set label "below 1 the peer wins" at graph 0.02, first 0.62 textcolor "#666666"
do for [i = 1:5] {
  set style line i linewidth 2 pointsize 0.7 pointtype int(word("7 5 9 13 11", i)) \
    linecolor rgb word("#0072b2 #d55e00 #009e73 #cc79a7 #e69f00", i)
}
set style data linespoints
series(name) = sprintf("< grep '^%s\t' '%s'", name, points)

set multiplot layout 1,2
set title "Batches"
set ylabel "peer's time / blr's"
set xrange [6:2700]
set key at screen 0.07, screen 0.215 left top Left reverse
plot series("fit/mlpack") using 2:3 linestyle 1 title "fit, against mlpack", \
  series("predict_batch/mlpack") using 2:3 linestyle 2 title "predict_batch, against mlpack", \
  series("fit_ard/scikit-learn") using 2:3 linestyle 3 title "fit_ard, against scikit-learn", \
  series("update_batch/normal equations") using 2:3 linestyle 4 \
    title "update_batch, against the normal equations", \
  series("update_batch_1e7/blocked QR") using 2:3 linestyle 5 \
    title "the same at condition 1e7, against QR"

set title "One row at a time"
set xrange [1.5:700]
set key at screen 0.57, screen 0.215
plot series("update/dlib") using 2:3 linestyle 1 title "update, against dlib", \
  series("update/LLT::rankUpdate") using 2:3 linestyle 2 title "update, against LLT::rankUpdate", \
  series("update/Sherman-Morrison") using 2:3 linestyle 3 \
    title "update, against Sherman-Morrison", \
  series("forget/dlib") using 2:3 linestyle 4 title "forget + update, against dlib"
unset multiplot
