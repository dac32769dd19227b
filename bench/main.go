// Bench gives compose and its peers the same jobs, checks that each did the same
// work, and prints what that cost as tables in Markdown. It needs Linux.
//
//	go run .                                # everything
//	go run . -only compose,floor -rows turn10,delta
//	go run . -check                         # only that they do the same work
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	rounds   int
	seconds  float64
	check    bool
	profiles string
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) (err error) {
	var o options
	only := flag.String("only", "", "measure only these `contenders`: "+strings.Join(namesOf(contenders), ","))
	rows := flag.String("rows", "", "run only these `trials`: "+strings.Join(namesOf(trials), ","))
	flag.IntVar(&o.rounds, "rounds", 1, "take the median of so many samples; Python's contenders and memory get one")
	flag.Float64Var(&o.seconds, "seconds", 1, "the CPU time for which a sample goes on making runs; one of durable steps takes four times that by the clock")
	flag.BoolVar(&o.check, "check", false, "measure nothing, and only check with short runs that all do the same work")
	flag.StringVar(&o.profiles, "profiles", "", "write the Go contenders' profiles into this `folder`")
	buildOnly := flag.Bool("build", false, "only build the contenders")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || o.seconds <= 0 {
		return errors.New("it takes only flags, and -rounds and -seconds must be positive; see -help")
	}
	if o.check {
		o.seconds = 0.001
	}
	entered, onlyErr := choose(contenders, *only)
	chosen, rowsErr := choose(trials, *rows)
	if err := errors.Join(onlyErr, rowsErr); err != nil {
		return err
	}
	entered = slices.DeleteFunc(entered, func(c contender) bool {
		return !slices.ContainsFunc(chosen, func(t trial) bool { return t.admits(c) })
	})
	if len(entered) == 0 {
		return errors.New("none of these contenders takes part in these trials")
	}
	l, err := newLab(ctx, o, entered, chosen)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	if *buildOnly {
		return nil
	}
	if o.check {
		return l.checkAll(ctx, entered, chosen)
	}
	before := load()
	measured, err := l.measureAll(ctx, entered, chosen)
	if err != nil {
		return err
	}
	fmt.Printf("%s%s%s; load average %s before and %s after.\n", measured.tables(entered), measured.targets(), machine(), before, load())
	return nil
}

func namesOf[T fmt.Stringer](all []T) (names []string) {
	for _, item := range all {
		names = append(names, item.String())
	}
	return names
}

// choose returns those that a list with commas names, or all if it is empty.
func choose[T fmt.Stringer](all []T, list string) ([]T, error) {
	wanted := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for _, name := range wanted {
		if known := namesOf(all); !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is none of %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return len(wanted) > 0 && !slices.Contains(wanted, item.String()) }), nil
}
