package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/toolloop/toolloop/host/event"
	"github.com/toolloop/toolloop/host/internal/undo"
)

// Status is how a session stands.
type Status struct {
	Model, Mode, Workdir string
	Tools                []string
	// Window is the model's, in tokens, or zero if that is unknown.
	Window int
	// These are about how much of the window the next request takes.
	SystemTokens, ToolTokens, MessageTokens int
}

// live is the part of a session that may be used while it runs a prompt.
type live struct {
	mu     sync.Mutex
	status Status
	// steering is nil unless a prompt is running and can still be steered.
	steering []string
}

// Status may be called at any time.
func (s *Session) Status() Status {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	status := s.live.status
	status.Mode, status.Workdir = s.policy.Mode(), s.config.Workdir
	status.SystemTokens, status.MessageTokens = s.history.Size(status.ToolTokens)
	return status
}

// noteModel and noteTools keep the status up to date. Only the holder of busy calls them.
func (s *Session) noteModel() {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	s.live.status.Model, s.live.status.Window = s.router.Name, s.router.Next().Window
}

func (s *Session) noteTools(ctx context.Context) error {
	main, err := s.newRun(nil).converse(ctx, s.history, s.router, "", 0, s.offers)
	s.live.status.Tools, s.live.status.ToolTokens = main.Dispatch.Tools.Names(), main.ToolTokens()
	s.noteModel()
	return err
}

// SetMode changes the permission mode, even while a prompt runs.
func (s *Session) SetMode(mode string) error { return s.policy.SetMode(mode) }

// Steer adds a message to the prompt that is running. The model gets it after
// the calls in hand, or in reply to its answer, and it is then yielded as an
// [event.User]; it is lost if the run ends in any other way first. Steer reports
// false if no prompt is running.
func (s *Session) Steer(text string) bool {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	if s.live.steering != nil && strings.TrimSpace(text) != "" {
		s.live.steering = append(s.live.steering, strings.ToValidUTF8(text, "\uFFFD"))
	}
	return s.live.steering != nil
}

// steered takes what the user has added. If that is nothing and the run may end
// now, nothing more is accepted.
func (l *live) steered(ending bool) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	texts := l.steering
	if l.steering = []string{}; ending && len(texts) == 0 {
		l.steering = nil
	}
	return texts
}

func (l *live) stopSteering() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.steering = nil
}

// Compact puts a summary in place of the conversation so far, as happens by
// itself when the window fills. It yields events as [Session.Query] does.
func (s *Session) Compact(ctx context.Context) iter.Seq2[event.Event, error] {
	return s.exclusively(ctx, func(ctx context.Context, r *run) error {
		if _, size := s.history.Size(0); size == 0 {
			return errors.New("there is nothing to compact yet")
		}
		return r.perform(ctx, func(ctx context.Context, main *conversation) (*conversation, error) { return main, main.Compact(ctx) })
	})
}

// Shell runs a command of the user's own as Bash would, but unasked. It yields
// its progress, and last its [event.ToolResult]. The model is told of it with
// the next prompt.
func (s *Session) Shell(ctx context.Context, command string) iter.Seq2[event.Event, error] {
	return s.exclusively(ctx, func(ctx context.Context, r *run) error {
		if s.bash == nil {
			return errors.New("there is no Bash tool to run it")
		}
		d := s.dispatcher(r.gate, s.history, func(e event.Event) {
			stamp(e, s.masker)
			r.show(e)
		})
		result := r.runCommand(ctx, d, "shell", command)
		s.notes = append(s.notes, fmt.Sprintf("Before that message, the user ran a command:\n$ %s\n%s", command, result.Output))
		d.Emit(result)
		return nil
	})
}

// Undone is a file that [Session.Undo] put back, or else why it did not.
type Undone struct {
	Path string
	Err  error
}

// Undo takes back the changes that the edit tools made for the last prompt. It
// leaves a file that has changed since, and does not cover Bash.
func (s *Session) Undo() (files []Undone, err error) {
	if !s.busy.TryLock() {
		return nil, errBusy
	}
	defer s.busy.Unlock()
	changes, record, err := undo.Last(s.store, s.log)
	for _, change := range changes {
		if change.Done || change.Err != nil {
			files = append(files, Undone{change.Path, change.Err})
		}
	}
	if record != nil {
		s.history.Apply(record)
	}
	return files, err
}
