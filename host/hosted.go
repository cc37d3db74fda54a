package host

import (
	"cmp"
	"errors"

	"github.com/toolloop/toolloop/host/event"
	"github.com/toolloop/toolloop/host/internal/setup"
	"github.com/toolloop/toolloop/host/internal/store"
)

// findHosted returns the server's session, or nil if it has no events yet.
func (s *Session) findHosted(hosted *setup.Hosted) (*store.Session, error) {
	s.store, s.id, s.hosted = hosted.Store, hosted.ID, true
	stored, err := s.store.Find(s.id)
	if errors.As(err, new(store.Unavailable)) {
		return nil, nil
	}
	return &stored, err
}

// pickUp readies a session of the server for its run. If another worker began
// that, it takes over the turns and the spending so far, and reports true.
func (r *run) pickUp(main *conversation) (begun bool, err error) {
	if r.options.Hosted == nil {
		return false, nil
	}
	// A failure of the store must not become the run's result: the next worker tries again.
	defer func() { r.broken = cmp.Or(r.broken, err) }()
	run := r.options.Hosted.Run
	r.log.Fence = run
	charges, err := r.store.Charges(run)
	if err != nil {
		return false, err
	}
	for _, charge := range charges {
		r.meter.Count(charge)
	}
	spent, _ := r.meter.Totals()
	r.models.Rebudget(spent)

	var last event.Event
	for e, err := range r.store.EventsAfter(r.id, run.After) {
		if err != nil {
			return false, err
		}
		switch e := e.(type) {
		case *event.User:
			if e.Parent == "" {
				begun, last = true, e
			}
		case *event.Assistant:
			if e.Parent == "" {
				main.Turns, last = e.Turn, e
			}
		}
	}
	if begun {
		r.emit(&event.Warning{Text: "the worker of this run was lost, and another has taken it over"})
		r.flushBacklog()
		answer, _ := last.(*event.Assistant)
		main.PickUp(answer)
	}
	return begun, nil
}
