package spec_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/spec"
)

type config struct {
	Text    string            `json:"text,omitempty"`
	Flag    bool              `json:"flag,omitempty"`
	Count   int               `json:"count,omitempty" min:"-5"`
	Ratio   float64           `json:"ratio,omitempty" max:"2"`
	Price   *decimal.Decimal  `json:"price,omitempty"`
	Wait    spec.Duration     `json:"wait,omitempty"`
	Mode    string            `json:"mode,omitempty" enum:"required,off"`
	Words   []string          `json:"words,omitempty" oneOrMany:"true"`
	Raw     json.RawMessage   `json:"raw,omitempty"`
	Schema  spec.Schema       `json:"schema,omitempty"`
	Prompt  spec.Template     `json:"prompt,omitempty" refs:"inputs,call" prose:"true"`
	Headers map[string]string `json:"headers,omitempty" secret:"true"`
	URL     spec.Template     `json:"url,omitempty" secret:"url"`
}

var environment = spec.Env(func(name string) (string, bool) {
	value, ok := map[string]string{
		"N": "3", "EMPTY": "", "REF": "${inputs.who}", "DOLLAR": "$", "YAML": "a: [b", "KEY": "key-0123456789",
		"LOGIN": "ann:p%40ssword1", "HOST": "api.example.com", "DSN": "https://ann:password1@api.example.com/a?token=token-0123",
	}[name]
	return value, ok
})

// decode reads a config whose first key is at 4:1.
func decode(t *testing.T, keys string, opts ...spec.Option) (config, *spec.Checker) {
	t.Helper()
	source := "inputs: {who: {}}\n#\nx-config: &config {\n" + keys + "}\nlayers: [{type: a, config: *config}]"
	s, err := spec.LoadFS(rig.FS(source), "s.yaml", append(opts, environment)...)
	if err != nil {
		t.Fatal(err)
	}
	var decoded config
	c := spec.Check(s)
	c.Decode(&s.Layers[0], &decoded)
	return decoded, c
}

func TestTheFieldDecidesHowAScalarReads(t *testing.T) {
	for keys, want := range map[string]string{
		"words: [2024-01-02, 1.10, 0755, no, 1e3, 12:30, 'null']": `{"words":["2024-01-02","1.10","0755","no","1e3","12:30","null"]}`,
		"words: one":                         `{"words":["one"]}`,
		"mode: off, flag: yes":               `{"flag":true,"mode":"off"}`,
		"count: 0755, ratio: .5":             `{"count":755,"ratio":0.5}`,
		"count: 20_000":                      `{"count":20000}`,
		"count: '1e3'":                       `{"count":1000}`,
		"price: 0.1000000000000000001":       `{"price":"0.1000000000000000001"}`,
		"wait: 90":                           `{"wait":"1m30s"}`,
		"wait: 1.5d":                         `{"wait":"36h0m0s"}`,
		"wait: 1h 30m":                       `{"wait":"1h30m0s"}`,
		"text: , x-note: 1":                  `{}`,
		"raw: {b: 1.10, a: [2024-01-02, ~]}": `{"raw":{"b":1.10,"a":["2024-01-02",null]}}`,
		"schema: {type: [string, null], default: null}": `{"schema":{"type":["string","null"],"default":null}}`,

		`count: "${env.N}", flag: "${env.UNSET:-on}"`: `{"flag":true,"count":3}`,
		`text: "${env.YAML}"`:                         `{"text":"a: [b"}`,
		`text: "${env.REF} ${env.DOLLAR}{env.N}"`:     `{"text":"${inputs.who} ${env.N}"}`,
		`text: "[${env.EMPTY}${env.EMPTY:-b}]"`:       `{"text":"[b]"}`,
		`text: "$${env.N} $5 {{a}} $N ${"`:            `{"text":"${env.N} $5 {{a}} $N ${"}`,
	} {
		decoded, c := decode(t, keys)
		got, _ := schema.Encode(decoded)
		rig.Equal(t, string(got)+c.Problems().Error(), want)
	}
}

func TestMistakesInAConfig(t *testing.T) {
	const duration = " is not a duration; write 90s, 5m, 2h, 7d or a number of seconds"
	for keys, want := range map[string]string{
		"count: 1.9":         "4:1: count: expected a whole number, found 1.9",
		"count: 1e30":        "4:1: count: expected a whole number, found 1e30",
		"count: 1e9999999":   `4:1: count: expected a number, found "1e9999999"`,
		"count: -6":          "4:1: count: must be at least -5",
		"ratio: 2.01":        "4:1: ratio: must be at most 2",
		"ratio: '0,5'":       `4:1: ratio: expected a number, found "0,5"`,
		"flag: 1":            `4:1: flag: expected true or false, found "1"`,
		"mode: of":           `4:1: mode: unknown value "of"; did you mean "off"?`,
		"wait: 106752d":      `4:1: wait: "106752d" is too long; a duration is at most 292 years`,
		"wait: soon":         `4:1: wait: "soon"` + duration,
		"wait: -1s":          `4:1: wait: "-1s"` + duration,
		"wait: NaN":          `4:1: wait: "NaN"` + duration,
		"text: {a: b}":       `4:1: text: expected a single value, found a mapping; put text that contains ": " or starts with [ or { in quotes`,
		"words: [ls, ~]":     "4:13: words[1]: this item is empty; if it is the text null or ~, put it in quotes",
		"headers: a:\u00a0b": "4:1: headers: expected a mapping, found a single value; a no-break space follows its key, and YAML needs an ordinary space",
		"headers: [a]":       "4:1: headers: expected a mapping, found a list",
		"\u00a0text: a":      "4:1: \u00a0text: unknown key; it contains a no-break space, and YAML needs ordinary spaces",
		`"text\e": a`:        `4:1: text␛: unknown key; did you mean "text"?`,

		"schema: string":           "4:1: schema: expected a JSON Schema such as {type: string}, found a single value",
		"schema: {maximun: 3}":     `4:10: warning: schema.maximun: not a JSON Schema keyword, so it checks nothing; did you mean "maximum"?`,
		"schema: {required: true}": "4:10: schema.required: invalid schema: expected array, but got boolean",

		`count: "${env.UNSET}"`:                  "4:1: count: the variable UNSET is not set; set it, or write ${env.UNSET:-default}",
		`text: "${env.A-B}"`:                     "4:1: text: ${env.A-B} is not a variable; write ${env.NAME} or ${env.NAME:-default}",
		`text: "${HOME}"`:                        "4:1: text: ${HOME} is not expanded; write ${env.HOME} for a variable, or $${HOME} for the text itself",
		`text: "${inputs.who}"`:                  "4:1: text: ${inputs.who} cannot stand here, only ${env.…}",
		`text: "${env.A:-${env.N}}"`:             "4:1: text: ${env.N} stands inside another reference, and references do not nest",
		`prompt: "${args.a}"`:                    "4:1: prompt: ${args.a} cannot stand here, only ${env.…}, ${inputs.…}, ${call.…}",
		`prompt: "${inputs.woh}"`:                `4:1: prompt: ${inputs.woh} is not declared under inputs; did you mean "who"?`,
		`prompt: "${call.name}"`:                 "4:1: prompt: unknown reference ${call.name}; a call has ${call.id} and ${call.key}",
		`prompt: "${input.who}"`:                 "4:1: warning: prompt: ${input.who} stays as it is; did you mean ${inputs.who}?",
		`url: "?${env.KEY}", wait: "${env.KEY}"`: `4:21: wait: "[redacted]"` + duration,
	} {
		_, c := decode(t, keys)
		rig.Equal(t, strings.Replace(c.Problems().Error(), "layers[0].config.", "", 1), "s.yaml:"+want)
	}
}

func TestUnsetVariablesCanBeAllowed(t *testing.T) {
	_, c := decode(t, `count: "${env.A}", wait: "${env.B}", mode: "${env.C}", flag: 2`, spec.AllowUnsetEnv())
	rig.Equal(t, c.Problems().Error(), `s.yaml:4:56: layers[0].config.flag: expected true or false, found "2"`)
}

func TestWhatIsInsertedIsNotScannedAgain(t *testing.T) {
	decoded, c := decode(t, `prompt: "${env.REF} ${env.DOLLAR}{inputs.who} $${inputs.who} ${A:-${env.N}} ${inputs.who.name} ${inputs.who}"`)
	rig.Equal(t, c.Problems().Error(), "")
	inputs := map[string]any{"who": map[string]any{"name": "${env.KEY}"}}
	rig.Equal(t, decoded.Prompt.Expand(func(ref spec.Ref) any { return ref.In(inputs) }),
		`${inputs.who} ${inputs.who} ${inputs.who} ${A:-3} ${env.KEY} {"name":"${env.KEY}"}`)
}

func TestAReferenceAloneKeepsItsType(t *testing.T) {
	value := map[string]any{"a": []any{spec.Template("${inputs.n}"), spec.Template("n=${inputs.n}"), "${inputs.n}"}}
	rig.Equal(t, spec.Fill(value, func(spec.Ref) any { return 3 }), any(map[string]any{"a": []any{3, "n=3", "${inputs.n}"}}))
}

func TestVariablesAreSecretsWhereSecretsGo(t *testing.T) {
	basic := func(credentials string) string { return base64.StdEncoding.EncodeToString([]byte(credentials)) }
	for keys, want := range map[string][]string{
		`headers: {a: "Bearer ${env.KEY}", b: "${env.N}", c: written-in-full}`: {"key-0123456789"},

		`url: "https://${env.HOST}/a?key=${env.KEY}"`: {"key-0123456789"},
		`url: "https://ann:${env.KEY}@${env.HOST}"`:   {"key-0123456789", basic("ann:key-0123456789")},
		`url: "https://${env.KEY}@${env.HOST}"`:       {"key-0123456789", basic("key-0123456789:")},
		`url: "https://ann:${env.N}@${env.HOST}"`:     {basic("ann:3")},
		`url: "https://${env.LOGIN}@${env.HOST}"`:     {"ann:p%40ssword1", "ann:p@ssword1", "p%40ssword1", "p@ssword1", basic("ann:p@ssword1")},
		`url: "https://ann:written@${env.HOST}"`:      {basic("ann:written")},
		`url: "https://${env.HOST}/@ann"`:             nil,
		`url: "https://${env.HOST}?to=ann@b.example"`: nil,
		`url: "${env.DSN}"`:                           {"token-0123", "password1", basic("ann:password1")},
		`text: "${env.KEY}"`:                          nil,
	} {
		_, c := decode(t, keys)
		rig.Equal(t, secret.Set(c.Secrets()), secret.Set{}.With(want...))
	}
}
