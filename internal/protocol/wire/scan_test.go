package wire

import (
	"encoding/json"
	"testing"
)

// The scanner must see what a real parser sees, however the bytes are cut.
func FuzzScan(f *testing.F) {
	for _, message := range []string{
		`{"result":{"tools":[]},"id":1}`,
		`{"id":"\\","res\u0075lt":{"a":"\"tools\":","\u0074ools" :[]}}`,
		`{"result":{"content":[{"tools":[],"isError":true}],"tools":[]}}`,
		`{"result":{"content":[],"isError":true}}`,
		`{"result":{"capabilities":{"tools":{}},"resultType":"input_required"}}`,
		`{"params":{"method":"x","tools":[]},"method":"notifications\/tools\/list_changed"}`,
		`{"result":{"id":2},"\u0069d" : 1.0 }`,
		`{"id":1,"params":{"progressToken":"a\"b"},"ID":2}`,
		`{"error":{"data":{"result":{"tools":[]}}}}`,
	} {
		for step := range uint8(4) {
			f.Add([]byte(message), step)
		}
	}
	f.Fuzz(func(t *testing.T, message []byte, step uint8) {
		var s scanner
		for rest, n := message, int(step)+1; len(rest) > 0; rest = rest[min(n, len(rest)):] {
			s.scan(rest[:min(n, len(rest))])
		}
		if whole := Scan(message); s.Summary != whole {
			t.Fatalf("in pieces %+v, whole %+v", s.Summary, whole)
		}
		var top, result map[string]json.RawMessage
		if json.Unmarshal(message, &top) != nil {
			return
		}
		_ = json.Unmarshal(top["result"], &result)
		var method string
		_ = json.Unmarshal(top["method"], &method)
		if to := s.AddressOf(message); !s.Batch && !to.Ambiguous && to.ID != KeyOf(top["id"]) {
			t.Fatalf("saw the id %q", to.ID)
		}
		switch {
		case s.List:
		case result["tools"] != nil && result["content"] == nil:
			t.Fatal("a list went unseen")
		case method == ToolsChanged && s.Method != method, string(result["isError"]) == "true" && !s.IsError:
			t.Fatalf("saw only %+v", s.Summary)
		}
	})
}

func TestScanSeesNoListWhereThereIsNone(t *testing.T) {
	for _, message := range []string{
		`{"result":{"content":[],"tools":[]}}`, `{"result":{"capabilities":{"tools":{}}}}`,
		`{"method":"sampling/createMessage","params":{"tools":[]}}`, `{"result":{"a":"\"tools\":[]"}}`,
	} {
		if Scan([]byte(message)).List {
			t.Error(message)
		}
	}
}
