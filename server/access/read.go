package access

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/server/oidc"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

const maxFileSize = 4 << 20

// A document is an access file as it is written.
type document struct {
	Principals []entry      `json:"principals"`
	OIDC       *oidc.Config `json:"oidc"`
}

type entry struct {
	Name        string          `json:"name" required:"true"`
	TokenEnv    string          `json:"token_env" advice:"token: a token is not written here; give its variable as token_env, or its hash as token_sha256"`
	TokenSHA256 string          `json:"token_sha256"`
	Can         []session.Right `json:"can" required:"true" oneOrMany:"true" enum:"run,read,answer,approve,admin" mistaken:"rights"`
	Groups      []string        `json:"groups" oneOrMany:"true"`
	Specs       []string        `json:"specs" oneOrMany:"true"`
	Tenant      string          `json:"tenant"`
}

// readRules reads and checks an access file. Its error is [spec.Problems].
func readRules(path string, options Options) (*rules, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, spec.Problems{{Place: spec.Place{File: path}, Message: err.Error()}}
	}

	// Decoding goes on past a mistake, so the checks can add theirs to its own.
	var doc document
	problems, _ := errors.AsType[spec.Problems](spec.Unmarshal(path, data, &doc))
	tree, err := yamltree.Parse(path, data)
	if err != nil {
		return nil, problems
	}
	c := newChecker(options, problems)
	c.checkDocument(&doc, place{node: tree, Place: spec.Place{File: path, Line: tree.Pos.Line, Column: tree.Pos.Column}})
	if len(c.problems) == 0 {
		return c.rules, nil
	}
	slices.SortStableFunc(c.problems, func(a, b spec.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return nil, c.problems
}

func readFile(path string) ([]byte, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = bounded.ReadAll(file, "the access file", maxFileSize)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the access file cannot be read: %w", cause.Err)
	}
	return data, err
}

// A place is a position in the file, and what is written there.
type place struct {
	spec.Place
	node *yamltree.Node // nil if the key is left out
}

// key descends into a mapping. For a key that is left out, the position stays.
func (p place) key(key string) place {
	p.Path = strings.TrimPrefix(p.Path+"."+key, ".")
	return p.descend(key)
}

// item descends into a list. For a list that is written as its one item, the position stays.
func (p place) item(i int) place {
	if p.node == nil || p.node.Kind != yamltree.List {
		return p
	}
	p.Path += "[" + strconv.Itoa(i) + "]"
	return p.descend(strconv.Itoa(i))
}

func (p place) descend(key string) place {
	field := p.node.Field(key)
	p.node = field.Value
	if field.Pos.Line > 0 {
		p.Line = field.Pos.Line
		p.Column = field.Pos.Column
	}
	return p
}

func (p place) isWritten() bool { return p.node != nil }

func (p place) hasValue() bool { return p.node != nil && p.node.Kind != yamltree.Null }

func (p place) isMapping() bool { return p.node != nil && p.node.Kind == yamltree.Map }
