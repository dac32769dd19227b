package spectest

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/internal/text"
)

// Details returns why a case failed, and the calls that it made.
func (o Outcome) Details() string {
	lines := slices.Clone(o.Failures)
	if len(o.Trail) > 0 {
		lines = append(lines, "what happened:", indent(strings.Join(o.Trail, "\n")))
	}
	return text.Printable(strings.Join(lines, "\n"))
}

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Time     string `xml:"time,attr"`

	took time.Duration
}

func (c *junitCounts) add(o Outcome) {
	c.Tests++
	if len(o.Failures) > 0 {
		c.Failures++
	}
	c.took += o.Took
	c.Time = seconds(c.took)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name  string `xml:"name,attr"`
	Class string `xml:"classname,attr"`
	File  string `xml:"file,attr"`
	Line  int    `xml:"line,attr"`
	Time  string `xml:"time,attr"`

	Properties *junitProperties `xml:"properties"`
	Failure    *junitFailure    `xml:"failure"`
	Output     string           `xml:"system-out,omitempty"`
}

type junitProperties struct {
	List []junitProperty `xml:"property"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Details string `xml:",chardata"`
}

// JUnit returns outcomes as the XML that CI systems read, with a suite for each file.
func JUnit(outcomes []Outcome) ([]byte, error) {
	var all struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []*junitSuite `xml:"testsuite"`
	}
	var suite *junitSuite
	for _, o := range outcomes {
		if suite == nil || suite.Name != o.At.File {
			suite = &junitSuite{Name: o.At.File}
			all.Suites = append(all.Suites, suite)
		}
		class, _ := stem(o.At.File)
		c := junitCase{Name: o.Name, Class: class, File: o.At.File, Line: o.At.Line, Time: seconds(o.Took)}
		if len(o.Failures) > 0 {
			c.Failure = &junitFailure{text.Line(o.Failures[0], 200), o.Details()}
		}
		if o.Stale { // some CI systems show a case's properties, and others only its output
			c.Properties = &junitProperties{[]junitProperty{{Name: "stale", Value: "true"}}}
			c.Output = "The recording is stale."
		}
		suite.Cases = append(suite.Cases, c)
		suite.add(o)
		all.add(o)
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	return slices.Concat([]byte(xml.Header), data, []byte("\n")), err
}
