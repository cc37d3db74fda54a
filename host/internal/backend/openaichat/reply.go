package openaichat

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/toolloop/toolloop/host/event"
	"github.com/toolloop/toolloop/host/internal/backend"
)

// chunk is an event of a stream, or a whole response.
type chunk struct {
	Error   any
	Usage   *usage
	Choices []struct {
		Delta, Message *delta
		FinishReason   string `json:"finish_reason"`
		Error          json.RawMessage
		Usage          *usage
	}
}

type delta struct {
	Content          json.RawMessage
	Refusal          string
	Reasoning        *string
	ReasoningContent *string          `json:"reasoning_content"`
	Details          []map[string]any `json:"reasoning_details"`
	Extra            json.RawMessage  `json:"extra_content"`
	Calls            []callPiece      `json:"tool_calls"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Read  int `json:"cached_tokens"`
		Write int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	DeepSeekRead int `json:"prompt_cache_hit_tokens"`
	MoonshotRead int `json:"cached_tokens"`
	MistralRead  int `json:"num_cached_tokens"`
	Cost         any
	// OwnKey says that Cost is only OpenRouter's fee.
	OwnKey bool `json:"is_byok"`
}

func (u usage) tokens() event.Usage {
	read, write := max(0, u.Details.Read, u.DeepSeekRead, u.MoonshotRead, u.MistralRead), max(0, u.Details.Write)
	return event.Usage{
		Input: max(0, u.Prompt-read-write), CacheRead: read, CacheWrite: write,
		Output: max(0, u.Completion, u.Total-u.Prompt), // Gemini and xAI count reasoning only in the total.
	}
}

// decoder reads the replies of every dialect.
type decoder struct {
	dialect         dialect
	text, reasoning strings.Builder
	// Where the reasoning came in.
	inReasoning, inReasoningContent, inContent bool

	details []*detail
	extra   json.RawMessage
	calls   calls
	usage   usage
	refused bool
	stop    backend.Stop
}

func (d *decoder) Event(ctx context.Context, data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil // Gateways send this after a failure too, so it is not a finish.
	}
	return false, d.take(ctx, data, false)
}

func (d *decoder) Whole(ctx context.Context, body []byte) error { return d.take(ctx, body, true) }

func (d *decoder) take(ctx context.Context, data []byte, whole bool) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	if (c.Error != nil && c.Error != "") || (whole && len(c.Choices) == 0) {
		return backend.Classify(0, nil, data)
	}
	d.count(c.Usage)
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	if present(choice.Error) {
		return backend.Classify(0, nil, choice.Error)
	}
	d.count(choice.Usage)
	// Some servers end a stream with the whole message over again.
	if whole || (choice.Delta == nil && d.text.Len()+len(d.calls.list) == 0) {
		choice.Delta = cmp.Or(choice.Message, choice.Delta)
	}
	if choice.Delta != nil {
		if err := d.add(ctx, choice.Delta, choice.Delta == choice.Message); err != nil {
			return err
		}
	}
	switch choice.FinishReason {
	case "length", "model_length":
		d.stop = backend.StopLength
	case "content_filter":
		d.stop = backend.StopRefusal
	case "error", "insufficient_system_resource":
		return &backend.Error{Kind: backend.Transient, Message: "the provider gave up on the reply, with the reason " + choice.FinishReason}
	default:
		if choice.FinishReason != "" || (whole && choice.Delta != nil) {
			d.stop = cmp.Or(d.stop, backend.StopEnd)
		}
	}
	return nil
}

func (d *decoder) Counted() event.Usage { return d.usage.tokens() }

// count keeps the latest figures: they are totals, however often they come.
func (d *decoder) count(u *usage) {
	if u != nil && u.tokens() != (event.Usage{}) {
		d.usage = *u
	}
}

func present(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

func (d *decoder) add(ctx context.Context, delta *delta, whole bool) error {
	// A server that fills several of these fields puts the same words in each.
	var thought string
	for _, piece := range delta.Details {
		thought += d.addDetail(piece, whole)
	}
	if delta.Reasoning != nil {
		thought, d.inReasoning = cmp.Or(*delta.Reasoning, thought), true
	}
	if delta.ReasoningContent != nil {
		thought, d.inReasoningContent = cmp.Or(*delta.ReasoningContent, thought), true
	}
	text, thinking, err := splitContent(delta.Content)
	if err != nil {
		return err
	}
	d.inContent = d.inContent || thinking != ""
	d.refused = d.refused || delta.Refusal != ""
	d.reasoning.WriteString(thought + thinking)
	backend.Notify(ctx, backend.Delta{Reasoning: thought + thinking})
	d.text.WriteString(text + delta.Refusal)
	backend.Notify(ctx, backend.Delta{Text: text + delta.Refusal})
	if present(delta.Extra) {
		d.extra = delta.Extra
	}
	for _, piece := range delta.Calls {
		d.calls.add(ctx, piece, whole)
	}
	return nil
}

// splitContent reads a string, or the list of parts that Mistral sends.
func splitContent(content json.RawMessage) (text, thinking string, err error) {
	if !present(content) {
		return "", "", nil
	}
	if content[0] != '[' {
		err = json.Unmarshal(content, &text)
		return text, "", err
	}
	var parts []struct {
		Text     string
		Thinking []struct{ Text string }
	}
	err = json.Unmarshal(content, &parts)
	for _, part := range parts {
		text += part.Text
		for _, thought := range part.Thinking {
			thinking += thought.Text
		}
	}
	return text, thinking, err
}

// detail is an entry of reasoning_details. A stream sends its words in pieces,
// and then its signature.
type detail struct {
	fields map[string]any
	key    string // the field that holds the words, if one does
	words  []byte
}

func (d *decoder) addDetail(piece map[string]any, whole bool) (words string) {
	kind, _ := piece["type"].(string)
	key := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[kind]
	if n := len(d.details); n == 0 || whole || key == "" || !d.details[n-1].continuedBy(key, piece) {
		d.details = append(d.details, &detail{fields: map[string]any{}, key: key})
	}
	last := d.details[len(d.details)-1]
	for name, value := range piece {
		if _, set := last.fields[name]; !set || (value != nil && value != "") {
			last.fields[name] = value
		}
	}
	words, _ = piece[key].(string)
	last.words = append(last.words, words...)
	return words
}

func (e *detail) continuedBy(key string, piece map[string]any) bool {
	index, _ := piece["index"].(float64)
	own, _ := e.fields["index"].(float64)
	signature, _ := e.fields["signature"].(string)
	words, _ := piece[key].(string)
	return key == e.key && index == own && (signature == "" || words == "")
}

func (d *decoder) Reply() *backend.Reply {
	if d.stop == "" {
		return nil
	}
	reply := &backend.Reply{Text: d.text.String(), Reasoning: d.reasoning.String(), Usage: d.usage.tokens(), Stop: d.stop, Replay: d.replay()}
	if d.refused {
		reply.Stop = backend.StopRefusal
	}
	if cost, ok := d.usage.Cost.(float64); ok && cost >= 0 && d.dialect.statesCost && !d.usage.OwnKey {
		reply.CostUSD = &cost
	}
	for _, call := range d.calls.list {
		reply.Calls = append(reply.Calls, backend.Call{ID: call.id, Name: call.name, Arguments: string(call.arguments)})
	}
	return reply
}

// replay encodes only what was decoded from JSON, which cannot fail.
func (d *decoder) replay() json.RawMessage {
	r := replay{Fields: backend.Object{}, Extras: map[int]json.RawMessage{}}
	if d.inContent {
		r.Thinking = d.reasoning.String()
	}
	if d.inReasoningContent && (d.reasoning.Len() > 0 || d.dialect.blankReasoning == "") {
		r.Fields["reasoning_content"], _ = json.Marshal(d.reasoning.String())
	}
	if d.inReasoning && d.reasoning.Len() > 0 {
		r.Fields["reasoning"], _ = json.Marshal(d.reasoning.String())
	}
	var details []map[string]any
	for _, detail := range d.details {
		if len(detail.words) > 0 {
			detail.fields[detail.key] = string(detail.words)
		}
		details = append(details, detail.fields)
	}
	if details != nil {
		r.Fields["reasoning_details"], _ = json.Marshal(details)
	}
	if d.extra != nil {
		r.Fields["extra_content"] = d.extra
	}
	for i, call := range d.calls.list {
		if call.extra != nil {
			r.Extras[i] = call.extra
		}
		if d.dialect.ids == (backend.IDRule{}) && call.id != "" && commonIDs().Map(call.id) != call.id {
			r.IDs = append(r.IDs, call.id)
		}
	}
	if data, _ := json.Marshal(r); string(data) != "{}" {
		return data
	}
	return nil
}
