package mcp_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/parallel"
)

// The test binary is also a server, in the mode that FAKE_MCP names.
func TestMain(m *testing.M) {
	if mode := os.Getenv("FAKE_MCP"); mode != "" {
		serveStdio(mode)
		return
	}
	self, _ := os.Executable()
	os.Setenv("SELF", self)
	parallel.AtLeast(8)
	os.Exit(m.Run())
}

var pages = map[string]string{
	"": `{"nextCursor":"2","tools":[{"name":"reply"},{"name":"pid","annotations":{"readOnlyHint":true}},{"name":"die"},{"name":"hang"},{"name":"huge"},
		{"name":"typed","outputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}},
		{"name":"echo","annotations":{"idempotentHint":true},"inputSchema":{"type":"object","properties":{"z":{},"n":{"maximum":9007199254740993}}}}]}`,
	"2": `{"nextCursor":"3","tools":[{"name":"broken","inputSchema":{"properties":{"a":{"type":"text"}}}},{"name":"list","inputSchema":{"type":"array"}},null]}`,
	"3": `{"nextCursor":"2","tools":[{"name":"pid"},{"name":"files.look/ahead","inputSchema":{"required":["pattern"],
		"properties":{"pattern":{"pattern":"^(?!x)"},"b":{"pattern":"^b"},"at":{"format":"date-time"},"word":{"pattern":"^\\w+$"}},"patternProperties":{"^(?=y)":{}},"additionalProperties":false}}]}`,
}

// maxDiscoverWait is the layer's.
const maxDiscoverWait = 2 * time.Second

// note adds a line to a file in the spec's folder.
func note(name, line string) {
	if file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}

func serveStdio(mode string) {
	note("starts", fmt.Sprint(os.Getpid()))
	switch mode {
	case "crash":
		fmt.Fprintln(os.Stderr, strings.Repeat("chatter\n", 100_000), "bad token", os.Getenv("TOKEN"))
		os.Exit(3)
	case "leak": // the cut of each stream falls inside the token
		said := os.Getenv("TOKEN") + strings.Repeat(".", 2028)
		fmt.Println(said)
		fmt.Fprintln(os.Stderr, said)
		bufio.NewScanner(os.Stdin).Scan()
		os.Exit(3)
	case "relayed": // its input is read at once, as by a container's client
		stdin := bufio.NewReader(os.Stdin)
		held, _ := stdin.ReadString('\n')
		if starts, _ := os.ReadFile("starts"); strings.Count(string(starts), "\n") == 1 {
			second, _ := stdin.ReadString('\n') // its first start lasts until it has been greeted in both ways
			held += second
		} else {
			time.Sleep(maxDiscoverWait + 200*time.Millisecond)
		}
		input := io.NopCloser(io.MultiReader(strings.NewReader(held), stdin))
		_ = newShop().server.Run(context.Background(), &sdk.IOTransport{Reader: input, Writer: os.Stdout})
		return
	case "slow":
		time.Sleep(maxDiscoverWait + 200*time.Millisecond)
		fallthrough
	case "sdk":
		_ = newShop().server.Run(context.Background(), new(sdk.StdioTransport))
		return
	case "mute":
		time.Sleep(time.Minute)
	case "meet":
		for starts := []byte(nil); strings.Count(string(starts), "\n") < 3; time.Sleep(time.Millisecond) {
			starts, _ = os.ReadFile("starts")
		}
	case "parent":
		child := exec.Command(os.Args[0])
		child.Env, child.Stdout = []string{"FAKE_MCP=mute"}, os.Stdout
		_ = child.Start()
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if mode == "noisy" {
			fmt.Fprint(os.Stderr, strings.Repeat("log\n", 100_000))
			fmt.Print("Listening!\n\n{\"level\":\"info\"}\r\n{broken\n\xff\x00\nready> ")
		}
		if strings.Contains(lines.Text(), "server/discover") && mode == "deaf" {
			continue
		}
		if strings.Contains(lines.Text(), "server/discover") && mode == "touchy" {
			os.Exit(1)
		}
		if out := respond(gjson.Parse(lines.Text()), func() { fmt.Fprintln(os.Stderr, "out of memory"); os.Exit(9) }); out != "" {
			fmt.Println(out)
		}
	}
}

// respond returns the reply to one message, if it gets one.
func respond(req gjson.Result, die func()) string {
	var answer string
	switch params := req.Get("params"); cmp.Or(params.Get("name").Str, req.Get("method").Str) {
	case "server/discover":
		answer = `"error":{"code":-32601,"message":"no such method"}`
	case "initialize":
		answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"fake","version":"1"}}`
	case "tools/list":
		answer = `"result":` + strings.ReplaceAll(pages[params.Get("cursor").Str], "\n", "")
	case "echo", "files.look/ahead":
		answer = `"result":{"content":[],"structuredContent":` + params.Get("arguments").Raw + `}`
	case "pid":
		answer = fmt.Sprintf(`"result":{"content":[{"type":"text","text":"%d %s"}]}`, os.Getpid(), os.Getenv("WHO"))
	case "reply", "typed":
		raw := params.Get("arguments").Raw
		answer = strings.ReplaceAll(raw[1:len(raw)-1], "KEY", params.Get("_meta.compose/idempotency-key").Str)
	case "huge":
		answer = `"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", 17<<20) + `"}]}`
	case "die":
		die()
	default:
		return ""
	}
	return `{"jsonrpc":"2.0","id":` + req.Get("id").Raw + "," + answer + "}"
}
