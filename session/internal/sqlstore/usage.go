package sqlstore

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/session"
)

// A run's usage is in its own row, so its end writes nothing for a report. The table spent has
// the totals of the runs that were pruned or deleted. A report adds the two up. It does that
// here and not in SQL, since SQLite has no decimal numbers.

const nanosPerDay = int64(24 * time.Hour)

// A usageKey is the primary key of the table spent.
type usageKey struct {
	tenant, spec string
	day          int64 // since 1970
	currency     string
}

func (a usageKey) compare(b usageKey) int {
	return cmp.Or(cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.spec, b.spec), cmp.Compare(a.day, b.day), cmp.Compare(a.currency, b.currency))
}

// A tally has a total for each key.
type tally map[usageKey]*session.UsageTotal

// add takes a key without its currency.
func (t tally) add(key usageKey, runs int, usage llm.Usage) {
	key.currency = usage.Currency
	total := t[key]
	if total == nil {
		day := time.Unix(0, key.day*nanosPerDay).UTC().Format(time.DateOnly)
		total = &session.UsageTotal{Tenant: key.tenant, Spec: key.spec, Day: day}
		t[key] = total
	}
	total.Runs += runs
	total.Usage = total.Add(usage)
}

// Usage implements session.UsageStore. It reads one snapshot, so a run that is pruned
// meanwhile counts once.
func (s *Store) Usage(ctx context.Context, scope session.Scope, since time.Time) ([]session.UsageTotal, error) {
	var runs, spent query
	runs.within(scope)
	runs.where(!since.IsZero(), "created >= ?", Nanos(since))
	spent.within(scope)
	spent.where(!since.IsZero(), "day >= ?", Nanos(since)/nanosPerDay)

	sum := tally{}
	err := s.DB.ReadLong(ctx, func(tx Tx) error {
		if err := sum.addRuns(ctx, tx, runs); err != nil {
			return err
		}
		return spent.run(tx, `SELECT tenant, spec, day, runs, usage FROM compose.spent`, "", 0, func(row Row) error {
			var key usageKey
			var count int
			var encoded []byte
			if err := row.Scan(&key.tenant, &key.spec, &key.day, &count, &encoded); err != nil {
				return err
			}
			usage, err := parseUsage(gjson.ParseBytes(encoded))
			sum.add(key, count, usage)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	var totals []session.UsageTotal
	for _, total := range sum {
		totals = append(totals, *total)
	}
	return totals, nil
}

// addRuns adds the runs that q selects.
func (t tally) addRuns(ctx context.Context, tx Tx, q query) error {
	open := map[int64]usageKey{} // by the run's number
	err := q.run(tx, `SELECT number, tenant, spec, created, usage FROM compose.runs`, "", 0, func(row Row) error {
		var number, created int64
		var key usageKey
		var encoded []byte
		if err := row.Scan(&number, &key.tenant, &key.spec, &created, &encoded); err != nil {
			return err
		}
		key.day = created / nanosPerDay
		if len(encoded) == 0 { // only a run's end writes it
			open[number] = key
			return nil
		}
		usage, err := parseUsage(gjson.ParseBytes(encoded))
		t.add(key, 1, usage)
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	for number, key := range open {
		if err := t.addOpenRun(tx, number, key); err != nil {
			return err
		}
	}
	return nil
}

// addOpenRun adds what a run has used so far, if it has started.
func (t tally) addOpenRun(tx Tx, number int64, key usageKey) error {
	hasStarted := false
	var total llm.Usage
	const selection = `SELECT CASE WHEN type = 'model_finished' THEN data END FROM compose.events WHERE run = $1 ORDER BY seq`
	err := tx.Query(selection, []any{number}, func(row Row) error {
		hasStarted = true
		var data []byte
		if err := row.Scan(&data); err != nil {
			return err
		}
		usage, err := parseUsage(gjson.GetBytes(data, "usage"))
		total = total.Add(usage)
		return err
	})
	if hasStarted {
		t.add(key, 1, total)
	}
	return err
}

// parseUsage reads the JSON of an [llm.Usage]. It uses no reflection, since a report calls it for every run.
func parseUsage(encoded gjson.Result) (llm.Usage, error) {
	var usage llm.Usage
	var err error
	encoded.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "requests":
			usage.Requests = int(value.Int())
		case "input_tokens":
			usage.InputTokens = int(value.Int())
		case "cached_input_tokens":
			usage.CachedInputTokens = int(value.Int())
		case "output_tokens":
			usage.OutputTokens = int(value.Int())
		case "reasoning_tokens":
			usage.ReasoningTokens = int(value.Int())
		case "currency":
			usage.Currency = value.Str
		case "cost":
			usage.Cost = new(decimal.Decimal)
			*usage.Cost, err = decimal.NewFromString(value.String())
		}
		return err == nil
	})
	if err != nil {
		return llm.Usage{}, fmt.Errorf("a stored cost is damaged: %w", err)
	}
	return usage, nil
}

// keepUsage adds the runs of sessions, which are about to be removed, to the table spent. A
// transaction calls it once, with the sessions locked. It locks the totals in the order of
// their keys, so two transactions never wait for each other.
func keepUsage(tx Tx, sessions ...string) error {
	sum := tally{}
	for _, name := range sessions {
		var q query
		q.where(true, "session = ?", name)
		if err := sum.addRuns(context.Background(), tx, q); err != nil {
			return err
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(sum), usageKey.compare) {
		if err := addSpent(tx, key, sum[key]); err != nil {
			return err
		}
	}
	return nil
}

func addSpent(tx Tx, key usageKey, total *session.UsageTotal) error {
	var encoded []byte
	_, err := scanOne(tx, `
		INSERT INTO compose.spent (tenant, spec, day, currency, runs) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (tenant, spec, day, currency) DO UPDATE SET runs = spent.runs + excluded.runs
		RETURNING usage`,
		[]any{key.tenant, key.spec, key.day, key.currency, total.Runs}, &encoded)
	if err != nil {
		return err
	}
	earlier, err := parseUsage(gjson.ParseBytes(encoded))
	if err != nil {
		return err
	}
	encoded, err = json.Marshal(earlier.Add(total.Usage))
	if err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE compose.spent SET usage = $5 WHERE tenant = $1 AND spec = $2 AND day = $3 AND currency = $4`,
		key.tenant, key.spec, key.day, key.currency, encoded)
	return err
}
