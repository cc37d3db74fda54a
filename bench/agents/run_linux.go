package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// nobody is the user that agents run as, if we are root.
const nobody = 65534

type bench struct {
	toolloop, peers, seed string
	rounds                int

	scratch, url string
	script       atomic.Pointer[script]
}

func (b *bench) prepare() (err error) {
	if err := raiseLoopback(); err != nil {
		return err
	}
	b.url = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { b.script.Load().ServeHTTP(w, r) })).URL
	if b.scratch, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	b.toolloop, _ = filepath.Abs(b.toolloop)
	return errors.Join(os.Chmod(b.scratch, 0o755), os.Setenv("PATH", b.toolloop+":"+b.peers))
}

// install is an agent with a home and a workdir, which last from run to run as a user's do.
type install struct {
	agent
	*bench
	program, dir string
}

func (b *bench) install(a agent) (*install, error) {
	program, err := exec.LookPath(a.name)
	if err != nil {
		return nil, err
	}
	in := &install{agent: a, bench: b, program: program}
	if in.dir, err = os.MkdirTemp(b.scratch, a.name); err == nil && b.seed != "" {
		err = os.CopyFS(in.dir+"/home", os.DirFS(b.seed))
	}
	files := map[string]string{"tmp/.keep": "", "work/.keep": "", "home/.keep": ""}
	if a.config != "" {
		files["home/"+a.config] = strings.ReplaceAll(a.settings, "$URL", b.url)
	}
	return in, errors.Join(err, in.write(files))
}

func (in *install) write(files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(in.dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	if err != nil || os.Getuid() != 0 {
		return err
	}
	return filepath.WalkDir(in.dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) })
}

// job is the calls of a run, and what the model must have been sent by its end.
type job struct {
	calls   []call
	outputs []string
	// sampled measures memory, which disturbs the times.
	sampled bool
	// change, if set, gets the command before it starts.
	change func(*exec.Cmd)
}

func (in *install) reading(turns int) (j job, err error) {
	files := map[string]string{}
	for i := range turns {
		name, content := fmt.Sprintf("work/f%d.txt", i), fmt.Sprintf("line-%d-end", i)
		files[name], j.outputs, j.calls = content+"\n", append(j.outputs, content), append(j.calls, in.read.with(filepath.Join(in.dir, name)))
	}
	return j, in.write(files)
}

func (in *install) running(turns int) (j job) {
	for i := range turns {
		j.outputs, j.calls = append(j.outputs, fmt.Sprintf("ran-%d-end", i)), append(j.calls, in.shell.with(fmt.Sprintf("echo ran-%d-'end'", i)))
	}
	return j
}

// figures are those of one run, in milliseconds and MiB.
type figures struct {
	start, whole, perTurn, peak, anonymous float64
	// turns has the time from each reply to the next request.
	turns   []float64
	request []byte
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// run counts only if the agent exits with 0 and every tool's output came back.
func (in *install) run(j job) (f figures, err error) {
	s := &script{calls: j.calls}
	in.script.Store(s)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	var printed bytes.Buffer
	cmd := exec.CommandContext(ctx, in.program, append(in.args[:len(in.args):len(in.args)], "Do the task.")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = in.dir+"/work", &printed, &printed, time.Second
	cmd.Env = append(strings.Fields("SHELL=/bin/bash USER=bench LANG=C.UTF-8 TERM=dumb DO_NOT_TRACK=1 AWS_EC2_METADATA_DISABLED=true METADATA_SERVER_DETECTION=none"),
		"HOME="+in.dir+"/home", "TMPDIR="+in.dir+"/tmp", "PWD="+cmd.Dir, "PATH="+in.peers+":/usr/bin:/bin")
	for _, entry := range in.env {
		cmd.Env = append(cmd.Env, strings.Replace(entry, "$URL", in.url, 1))
	}
	if cmd.SysProcAttr = (&syscall.SysProcAttr{}); os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	if j.change != nil {
		j.change(cmd)
	}
	began, ended := time.Now(), make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	for j.sampled && len(ended) == 0 {
		all, anonymous := memory()
		f.peak, f.anonymous = max(f.peak, all), max(f.anonymous, anonymous)
		time.Sleep(2 * time.Millisecond)
	}
	err, f.whole = <-ended, ms(time.Since(began))

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && len(s.asked) != len(j.calls)+1 {
		err = fmt.Errorf("it made %d requests for %d calls", len(s.asked), len(j.calls))
	}
	for _, output := range j.outputs {
		if err == nil && !bytes.Contains(s.last, []byte(output)) {
			err = fmt.Errorf("%q never came back", output)
		}
	}
	if err != nil {
		return f, fmt.Errorf("%s: %w\n%.1000s", in.name, err, &printed)
	}
	f.start, f.request = ms(s.asked[0].Sub(began)), s.first
	for i := range j.calls {
		f.turns = append(f.turns, ms(s.asked[i+1].Sub(s.answered[i])))
		f.perTurn += f.turns[i] / float64(len(j.calls))
	}
	return f, nil
}

// medians runs a job once to warm up, and then gives the median of each figure.
func (in *install) medians(j job) (f figures, err error) {
	runs := make([]figures, in.rounds+1)
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i], err = in.run(j)
	}
	return middle(runs[1:]), err
}

func middle(runs []figures) figures {
	of := func(figure func(figures) float64) float64 {
		var values []float64
		for _, run := range runs {
			values = append(values, figure(run))
		}
		return median(values)
	}
	return figures{
		start: of(func(f figures) float64 { return f.start }), whole: of(func(f figures) float64 { return f.whole }),
		perTurn: of(func(f figures) float64 { return f.perTurn }), peak: of(func(f figures) float64 { return f.peak }),
		anonymous: of(func(f figures) float64 { return f.anonymous }), turns: runs[0].turns, request: runs[0].request,
	}
}
