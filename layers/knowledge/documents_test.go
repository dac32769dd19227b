package knowledge_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/paper"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestACitationNamesItsPlaceInAWorkbook(t *testing.T) {
	workbook := paper.Sheet(`<row r="3"><c t="str"><v>Otters</v></c></row>`)
	d := newDesk(t, files{"kb/a.xlsx": string(workbook)}, llmtest.Say("Yes [1]."))
	result := d.run(d.plan("- {type: knowledge, config: {paths: kb}}"), runner.Request{Prompt: "Otters?"})
	d.equal([]runner.Citation{{Number: 1, Source: "kb/a.xlsx", Place: "sheet Stock, A3"}}, result.Citations)
}

func TestAFileInAnotherEncodingIsWarnedOfUntilThatIsNamed(t *testing.T) {
	d := newDesk(t, files{"kb/goods.txt": "\xcb\xae\xba\xf8"})
	query := knowledge.Request{Query: "水壶"}
	found := d.search(d.plan("- {type: knowledge, config: {paths: kb}}"), query)
	if warnings := strings.Join(found.Warnings, "\n"); !strings.Contains(warnings, "kb/goods.txt") || !strings.Contains(warnings, "the key encoding") {
		t.Errorf("the warnings are %q", warnings)
	}
	found = d.search(d.plan("- {type: knowledge, config: {paths: kb, encoding: gbk}}"), query)
	d.equal([]string{"kb/goods.txt"}, sourcesOf(found))
	d.equal(0, len(found.Warnings))

	_, err := d.resolve("- {type: knowledge, config: {paths: kb, encoding: chinese-ish}}")
	if err == nil || !strings.Contains(err.Error(), "is not a known encoding") {
		t.Errorf("the error is %v", err)
	}
}
