package main

// A contender is one column of the table.
type contender struct {
	name, title string
	// script is its file in contenders/python. Without one it is the Go program
	// in the folder of its name.
	script   string
	suspends bool
}

func (c contender) String() string { return c.name }

func (c contender) isGo() bool { return c.script == "" }

// The contenders that the targets name.
const (
	library   = "compose"
	durable   = "composesqlite"
	floor     = "floor"
	eino      = "eino"
	fantasy   = "fantasy"
	langGraph = "langgraph"
)

var contenders = []contender{
	{name: library, title: "compose", suspends: true},
	{name: durable, title: "compose, SQLite", suspends: true},
	{name: floor, title: "floor"},
	{name: "goopenai", title: "go-openai"},
	{name: eino, title: "Eino", suspends: true},
	{name: fantasy, title: "fantasy"},
	{name: "pydanticai", title: "pydantic-ai", script: "with_pydantic_ai.py", suspends: true},
	{name: langGraph, title: "LangGraph, SQLite", script: "with_langgraph.py", suspends: true},
}
