package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"
)

const turns = 50

// compare interleaves the agents, so that a busy moment falls on them all.
func (b *bench) compare() error {
	// Each agent's runs of four jobs: one turn, reads, commands, and commands for memory.
	var installs []*install
	runs := map[*install]*[4][]figures{}
	for _, a := range append([]agent{toolloop()}, peers()...) {
		in, err := b.install(a)
		if err == nil {
			_, err = in.run(in.running(1)) // a first start sets things up
		}
		if err != nil && a.name == "toolloop" {
			return err
		} else if err != nil {
			log.Printf("left out: %v", err)
			continue
		}
		installs, runs[in] = append(installs, in), &[4][]figures{}
	}
	for range b.rounds {
		for _, in := range installs {
			reading, err := in.reading(turns)
			sampled := in.running(turns)
			sampled.sampled = true
			for i, j := range []job{{}, reading, in.running(turns), sampled} {
				f, failure := in.run(j)
				if err = cmp.Or(err, failure); err != nil {
					return err
				}
				runs[in][i] = append(runs[in][i], f)
			}
		}
	}

	names := []any{""}
	for _, in := range installs {
		names = append(names, in.name)
	}
	if len(installs) > 1 {
		names = append(names, "toolloop / best other")
	}
	heading(names...)
	line := func(title string, job int, figure func(figures) float64) {
		cells, values := []any{title}, []float64{}
		for _, in := range installs {
			value := figure(middle(runs[in][job]))
			cells, values = append(cells, value), append(values, value)
		}
		if len(values) > 1 {
			cells = append(cells, values[0]/slices.Min(values[1:]))
		}
		row(cells...)
	}
	line("Start to first request, ms", 0, func(f figures) float64 { return f.start })
	line("A whole one-turn run, ms", 0, func(f figures) float64 { return f.whole })
	line("Overhead per Read turn, ms", 1, func(f figures) float64 { return f.perTurn })
	line("Overhead per Bash turn, ms", 2, func(f figures) float64 { return f.perTurn })
	line("Peak memory, 50 Bash turns, MiB", 3, func(f figures) float64 { return f.peak })
	line("Of that, not mapped from files", 3, func(f figures) float64 { return f.anonymous })
	line("First request, bytes", 0, func(f figures) float64 { return float64(len(f.request)) })
	return nil
}

// size gives toolloop a terminal, a skill and a search engine, so that it offers every tool.
func (b *bench) size() error {
	in, err := b.install(toolloop())
	if err != nil {
		return err
	}
	screen, tty, err := pty.Open()
	if err = cmp.Or(err, in.write(map[string]string{"home/.toolloop/skills/tidy/SKILL.md": "Tidies the code."})); err != nil {
		return err
	}
	defer screen.Close()
	defer tty.Close()
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	f, err := in.run(job{change: func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stderr, cmd.Env = tty, tty, append(cmd.Env, "SEARXNG_URL="+b.url)
		cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	}})
	if err == nil {
		fmt.Printf("\nThe first request with %d tools has %d bytes.\n", bytes.Count(f.request, []byte(`"type":"function"`)), len(f.request))
	}
	return err
}

// large compares a call on much data with the same call on little.
func (b *bench) large() error {
	in, err := b.install(toolloop())
	if err != nil {
		return err
	}
	fill := exec.Command("/bin/sh", "-c", "/usr/bin/yes a line of a log | /usr/bin/head -c 2G > big; /usr/bin/head -n 20 big > small")
	if fill.Dir = in.dir + "/work"; fill.Run() != nil {
		return errors.New("cannot write a file of 2 GB")
	}
	defer os.Remove(fill.Dir + "/big")
	heading("", "Memory added, MiB", "Time, ms")
	lines, output := call{"Read", `{"file_path":"X","limit":20}`}, call{"Bash", `{"command":"yes a line of a log | head -c X; sleep 0.1"}`}
	for title, calls := range map[string][2]call{
		"Reading 20 lines of a 2 GB file": {lines.with("small"), lines.with("big")}, "200 MB of command output": {output.with("1K"), output.with("200MB")},
	} {
		var f [2]figures
		for i, c := range calls {
			// The pause lets the sampler see what the call left behind.
			if f[i], err = in.medians(job{calls: []call{c, in.shell.with("sleep 0.1")}, outputs: []string{"a line of a log"}, sampled: true}); err != nil {
				return err
			}
		}
		row(title, f[1].peak-f[0].peak, f[1].turns[0])
	}
	return nil
}

// grep times a search from the model's side, with the plugin already running.
func (b *bench) grep() error {
	in, err := b.install(toolloop())
	if err != nil {
		return err
	}
	const ripgrep = "/usr/bin/rg"
	tree := os.Getenv("GOROOT") + "/src"
	if _, err := os.Stat(ripgrep); err != nil || tree == "/src" {
		return errors.New("the grep part needs " + ripgrep + " and GOROOT")
	}
	heading("Pattern", "ripgrep, ms", "Grep with ripgrep", "Grep without")
	for _, pattern := range []string{"ErrUnexpectedEOF", `func [A-Z]\w*Context\(`, "(?i)deadline exceeded", "return .*[0-9]{19}"} {
		search := call{"Grep", fmt.Sprintf(`{"pattern":%q,"output_mode":"count"}`, pattern)}
		var times [3][]float64
		for range b.rounds {
			began := time.Now()
			if _, err := exec.Command(ripgrep, "--count", "--hidden", pattern, tree).Output(); err != nil {
				return err
			}
			times[0] = append(times[0], ms(time.Since(began)))
			for i, path := range []string{"/usr/bin", "/nowhere"} {
				f, err := in.run(job{calls: []call{search, search}, outputs: []string{".go:"}, change: func(cmd *exec.Cmd) { cmd.Dir, cmd.Env = tree, append(cmd.Env, "PATH="+path) }})
				if err != nil {
					return err
				}
				times[i+1] = append(times[i+1], f.turns[1])
			}
		}
		own := median(times[0])
		row("`"+pattern+"`", own, fmt.Sprintf("%.2f×", median(times[1])/own), fmt.Sprintf("%.2f×", median(times[2])/own))
	}
	return nil
}

// growth does each job at one size and at ten times that.
func (b *bench) growth() error {
	many := func(format string, content func(i int) string, j job) func(*install, int) (job, error) {
		return func(in *install, n int) (job, error) {
			files := map[string]string{}
			for i := range n {
				files[fmt.Sprintf(format, i/100, i)] = content(i)
			}
			return j, in.write(files)
		}
	}
	search := job{calls: []call{{"Grep", `{"pattern":"needle 7$"}`}, {"Glob", `{"pattern":"**/f7.txt"}`}}, outputs: []string{"f7.txt:1:needle 7"}}
	heading("Ten times the", "Start, ms", "Whole run, ms", "Peak memory, MiB")
	for _, kind := range []struct {
		name  string
		size  int
		setup func(*install, int) (job, error)
	}{
		{"turns", turns, (*install).reading},
		{"files", 2000, many("work/d%d/f%d.txt", func(i int) string { return fmt.Sprintln("needle", i) }, search)},
		{"skills", 100, many("home/.toolloop/skills/s%d-%d/SKILL.md", func(int) string { return "---\ndescription: " + strings.Repeat("Does much. ", 20) + "\n---\nBody." }, job{})},
		{"stored sessions", 100, func(in *install, n int) (j job, err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = in.run(j)
			}
			return j, err
		}},
	} {
		var timed, sampled [2]figures
		for i, n := range []int{kind.size, 10 * kind.size} {
			in, err := b.install(toolloop())
			var j job
			if err == nil {
				j, err = kind.setup(in, n)
			}
			if err == nil {
				timed[i], err = in.medians(j)
			}
			if j.sampled = true; err == nil {
				sampled[i], err = in.medians(j)
			}
			if err != nil {
				return err
			}
		}
		both := func(small, large float64) string { return fmt.Sprintf("%.0f → %.0f", small, large) }
		row(fmt.Sprintf("%s, from %d", kind.name, kind.size), both(timed[0].start, timed[1].start), both(timed[0].whole, timed[1].whole), both(sampled[0].peak, sampled[1].peak))
	}
	return nil
}
