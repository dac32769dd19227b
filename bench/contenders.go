package main

// A contender is one program under test.
type contender struct {
	name, title string
	// script is its file in contenders/python. Without one it is the Go program
	// in the folder of its name.
	script   string
	suspends bool
	// tables are those in which it has a column.
	tables []table
}

func (c contender) String() string { return c.name }

func (c contender) isGo() bool { return c.script == "" }

// The contenders that the targets name.
const (
	library       = "compose"
	durable       = "composesqlite"
	floor         = "floor"
	eino          = "eino"
	fantasy       = "fantasy"
	langGraph     = "langgraph"
	flows         = "composeflow"
	dbos          = "dbos"
	langGraphSend = "langgraphsend"
	warmServer    = "composeserver"
)

var contenders = []contender{
	{name: library, title: "compose", suspends: true, tables: []table{agentTable}},
	{name: durable, title: "compose, SQLite", suspends: true, tables: []table{agentTable}},
	{name: floor, title: "floor", tables: []table{agentTable}},
	{name: "goopenai", title: "go-openai", tables: []table{agentTable}},
	{name: eino, title: "Eino", suspends: true, tables: []table{agentTable}},
	{name: fantasy, title: "fantasy", tables: []table{agentTable}},
	{name: "pydanticai", title: "pydantic-ai", script: "with_pydantic_ai.py", suspends: true, tables: []table{agentTable}},
	{name: langGraph, title: "LangGraph, SQLite", script: "with_langgraph.py", suspends: true, tables: []table{agentTable}},
	{name: flows, title: "compose", tables: []table{postgresTable, fanOutTable}},
	{name: dbos, title: "DBOS", tables: []table{postgresTable}},
	{name: "inserts", title: "one INSERT a step", tables: []table{postgresTable}},
	{name: "grouped", title: "grouped INSERTs", tables: []table{postgresTable}},
	{name: langGraphSend, title: "LangGraph", script: "with_langgraph_send.py", tables: []table{fanOutTable}},
	{name: warmServer, title: "compose", tables: []table{sessionTable}},
}
