package index

import (
	"database/sql"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/compose/compose/layers/knowledge/internal/fts5"
)

var fuzzFiles = files{
	"en.md": "# Running\nThe runners were running. Ask IT first.", "fr": "Crème brûlée à Łódź, ﬁnance", "code": "func parseHTTPHeader(max_age int)",
	"ja": "東京の天気は晴れです。猫が好き。", "more": "A runner runs, and runs to 東京.",
}

func FuzzAQueryRanksAsInFTS5(f *testing.F) {
	x, _ := build(f, folder(f, fuzzFiles))
	for _, content := range fuzzFiles {
		f.Add(content)
	}
	f.Add(`"run* NEAR(a b) -猫 lead:ﷺ`)
	f.Fuzz(func(t *testing.T, query string) {
		asked := words(query, false)
		indexed := words(query, true)
		for _, word := range asked {
			if !slices.Contains(indexed, word) {
				t.Errorf("the text would not be found by its own word %q", word)
			}
		}
		if asked != nil {
			checkRanking(t, x, asked, "", 2)
		}
	})
}

func FuzzADamagedRecordIsNoticedOrHarmless(f *testing.F) {
	x, _ := build(f, folder(f, fuzzFiles))
	var ids []int64
	var records [][]byte
	err := each(f.Context(), x.db, "SELECT id, block FROM words_data ORDER BY id", nil, func(rows *sql.Rows) error {
		var id int64
		var record []byte
		err := rows.Scan(&id, &record)
		f.Add(uint8(len(ids)), record)
		ids = append(ids, id)
		records = append(records, record)
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	query := words("runners ask crème parse 東京 zz", true)
	f.Fuzz(func(t *testing.T, choice uint8, damaged []byte) {
		i := int(choice) % len(ids)
		store := func(record []byte) {
			if _, err := x.db.Exec("UPDATE words_data SET block = ? WHERE id = ?", record, ids[i]); err != nil {
				t.Fatal(err)
			}
		}
		store(damaged)
		defer store(records[i])

		ranked, err := x.match(t.Context(), query, "", 3)
		if err != nil && !errors.Is(err, fts5.ErrDamaged) {
			t.Errorf("the error does not say that the index is damaged: %v", err)
		}
		for _, hit := range ranked {
			if math.IsNaN(hit.score) || math.IsInf(hit.score, 0) { // JSON has no such number
				t.Errorf("a hit has the score %v", hit.score)
			}
		}
	})
}
