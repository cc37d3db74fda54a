// Package loop is the agent: ask the model, run the calls that it makes, and
// ask again, until it answers or a limit is reached.
//
// The loop keeps no conversation of its own. It emits events; each is stored
// and applied to the history before Emit returns, and the next request is
// derived from that history. If an event cannot be stored, the context ends.
package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolloop/toolloop/host/event"
	"github.com/toolloop/toolloop/host/internal/backend"
	"github.com/toolloop/toolloop/host/internal/cost"
	"github.com/toolloop/toolloop/host/internal/dispatch"
	"github.com/toolloop/toolloop/host/internal/history"
	"github.com/toolloop/toolloop/host/internal/route"
	"github.com/toolloop/toolloop/host/internal/secret"
)

// maxContinuations bounds how often an answer cut by the output limit is asked to go on.
const maxContinuations = 3

const circling = "You keep making the same calls and getting the same results. Try another way, or stop and say what blocks you."

// Loop runs one prompt of one conversation.
type Loop struct {
	History  *history.History
	IDs      *history.IDs
	Router   *route.Router
	Dispatch *dispatch.Dispatcher
	Meter    *cost.Meter
	Masker   secret.Masker
	Emit     func(event.Event)
	// Summarizer, if set, writes summaries in place of Router.
	Summarizer  *route.Router
	BeforeModel route.Hook
	// Steering, if set, takes the messages that the user has added. It is told
	// when the run may end if there are none.
	Steering func(ending bool) []string
	// Checks judge an answer. Each model has MaxAttempts to pass them.
	Checks                []Check
	MaxTurns, MaxAttempts int

	// Turns counts the replies so far, and Text is the model's last word.
	Turns int
	Text  string

	// model gave the last reply, and attempts counts the failures of each check by each model.
	model    string
	attempts map[[2]string]int
	cutOff   int
	// unjudged is an answer that was stored by a process that did not live to check it.
	unjudged *route.Reply
	// crowded is set once a summary has failed, and overfull once the user knows that nothing can go.
	crowded, overfull bool
	repeats           repeats
}

// Stop ends a run short of an answer, for a named reason.
type Stop struct {
	Status event.Status
	Reason string
}

func (s *Stop) Error() string { return s.Reason }

// Begin gives the conversation its next prompt.
func (l *Loop) Begin(prompt *event.User) {
	l.Dispatch.Refuse(l.History.Unanswered(), history.CutOff)
	l.Emit(prompt)
	l.Router.Restart()
}

// PickUp goes on with a prompt that another process began. last is its last
// reply, unless a message has followed that.
func (l *Loop) PickUp(last *event.Assistant) {
	l.Dispatch.Refuse(l.History.Unanswered(), history.CutOff)
	if last != nil && len(last.ToolCalls) == 0 {
		l.Text, l.unjudged = last.Text, &route.Reply{Reply: &backend.Reply{Stop: map[bool]backend.Stop{true: backend.StopLength}[last.CutOff]}}
	}
}

// Run answers the prompt. It returns nil when the model is done.
func (l *Loop) Run(ctx context.Context) error {
	if l.attempts = map[[2]string]int{}; l.unjudged != nil {
		if done, err := l.finish(ctx, l.unjudged); done || err != nil {
			return err
		}
	}
	for l.Turns < l.MaxTurns {
		if ctx.Err() == nil {
			l.steer(false)
		}
		reply, err := l.ask(ctx)
		if err != nil {
			return err
		}
		calls := l.record(reply)
		switch {
		case ctx.Err() != nil && len(calls) == 0:
			return ctx.Err()
		case len(calls) == 0:
			if done, err := l.finish(ctx, reply); done || err != nil {
				return err
			}
		case l.Turns == l.MaxTurns:
			l.Dispatch.Refuse(l.History.Unanswered(), "not run: the turn limit was reached")
		default:
			l.Dispatch.Window = l.Router.Next().Window
			if err := l.watch(calls, l.Dispatch.Run(ctx, calls)); err != nil {
				return err
			}
		}
	}
	return &Stop{event.MaxTurns, fmt.Sprintf("stopped at the limit of %d turns; raise it with --max-turns", l.MaxTurns)}
}

// ask gets the next reply. When a provider refuses the history, for its size or
// for something in it, that is mended and the request is made again.
func (l *Loop) ask(ctx context.Context) (*route.Reply, error) {
	if err := l.makeRoom(ctx); err != nil {
		return nil, err
	}
	for overflows := 0; ; {
		reply, err := l.generate(ctx)
		failure, ok := errors.AsType[*backend.Error](err)
		if !ok {
			return reply, err
		}
		switch kind := map[backend.Kind]string{backend.BadMedia: event.DropImages, backend.BadReplay: event.DropReasoning}[failure.Kind]; {
		case failure.Kind == backend.Overflow:
			overflows++
			if err := l.shrink(ctx, err, overflows); err != nil {
				return nil, err
			}
		case l.History.Holds(kind):
			l.Emit(&event.Compaction{Kind: kind, Reason: err.Error()})
		default:
			return nil, err
		}
	}
}

// generate streams one reply, and starts each tool as soon as it is named.
func (l *Loop) generate(ctx context.Context) (*route.Reply, error) {
	text, reasoning := l.Masker.Stream(), l.Masker.Stream()
	show := func(piece string, thinking bool) {
		if piece != "" {
			l.Emit(&event.TextDelta{Text: piece, IsReasoning: thinking})
		}
	}
	flush := func() {
		show(reasoning(""), true)
		show(text(""), false)
	}
	defer flush()
	return l.Router.Generate(ctx, route.Request{
		Messages: l.History.Messages, Tools: l.Dispatch.Tools.Definitions(), Meter: l.Meter, Before: l.BeforeModel,
		Emit: func(e event.Event) {
			flush()
			l.Emit(e)
		},
		OnDelta: func(delta backend.Delta) {
			switch {
			case delta.Text != "":
				show(text(delta.Text), false)
			case delta.Reasoning != "":
				show(reasoning(delta.Reasoning), true)
			case delta.Tool != "":
				l.Dispatch.Tools.Warm(delta.Tool)
			}
		},
	})
}

// record stores a reply, and with it its calls, before any of them runs.
func (l *Loop) record(reply *route.Reply) []dispatch.Call {
	l.Turns, l.model = l.Turns+1, reply.Alias
	calls := l.callsOf(reply.Reply)
	turn := &event.Assistant{
		Turn: l.Turns, Model: reply.Model, Text: reply.Text, Reasoning: reply.Reasoning,
		ToolCalls: []event.ToolCall{}, Spend: reply.Spend, Replay: reply.Replay, CutOff: reply.Stop == backend.StopLength,
	}
	for _, call := range calls {
		turn.ToolCalls = append(turn.ToolCalls, call.ToolCall)
	}
	l.Emit(turn)
	if l.cutOff == 0 || len(calls) > 0 {
		l.Text, l.cutOff = "", 0
	}
	l.Text += reply.Text
	return calls
}

// finish decides whether a reply with no calls is the answer.
func (l *Loop) finish(ctx context.Context, reply *route.Reply) (done bool, err error) {
	if reply.Stop != backend.StopLength {
		l.cutOff = 0
		if l.Turns < l.MaxTurns && l.steer(true) {
			return false, nil
		}
		return l.check(ctx)
	}
	if l.cutOff++; l.cutOff > maxContinuations {
		return false, errors.New("the answer keeps being cut off by the output limit; raise the model's max_output")
	}
	l.Tell("Your reply was cut off by the output limit. Go on from exactly where it stopped.")
	return false, nil
}

// steer passes on what the user has added, and reports whether there was any.
func (l *Loop) steer(ending bool) bool {
	if l.Steering == nil {
		return false
	}
	texts := l.Steering(ending)
	for _, text := range texts {
		l.Emit(&event.User{Text: text, Steering: true})
	}
	return len(texts) > 0
}

// watch looks out for a model that gets nowhere. One that goes round in circles
// is replaced by a stronger one, or else warned and then stopped.
func (l *Loop) watch(calls []dispatch.Call, results []*event.ToolResult) error {
	switch rounds := l.repeats.add(calls, results); {
	case rounds >= warnAtRounds && l.Router.Escalate("the model is repeating itself"):
		l.repeats = repeats{}
		l.Tell(circling)
	case rounds >= stopAtRounds:
		return &Stop{event.Stuck, fmt.Sprintf("stopped, as the model made the same calls with the same results %d times over", rounds)}
	case rounds >= warnAtRounds && !l.repeats.warned:
		l.repeats.warned = true
		l.Emit(&event.Warning{Text: "the model is repeating itself"})
		l.Tell(circling)
	default:
		l.Router.Observe(!slices.ContainsFunc(results, func(result *event.ToolResult) bool { return !result.IsError }))
	}
	return nil
}

// Hold is Tell for what must outlive summaries, for the "session" or the "prompt".
// A message replaces an earlier one with the same first line.
func (l *Loop) Hold(keep string, texts ...string) {
	for _, text := range texts {
		l.Emit(&event.User{Text: text, Auto: true, Keep: keep})
	}
}

// Tell gives the model messages from toolloop itself.
func (l *Loop) Tell(texts ...string) { l.Hold("", texts...) }
