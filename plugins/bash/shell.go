package bash

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
)

// shellCommand prepares `bash -c command` so that nothing it runs can wait for
// a person: a new session has no terminal, and standard input is empty.
func shellCommand(command, dir string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", command)
	if cmd.Err != nil {
		cmd = exec.Command("/bin/sh", "-c", command)
	}
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append(cmd.Environ(),
		"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat", "SYSTEMD_PAGER=cat", "AWS_PAGER=",
		// With an editor that succeeds, git keeps the message that it proposed, as `rebase --continue` needs.
		"EDITOR=false", "VISUAL=false", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true",
		"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GH_PROMPT_DISABLED=1", "SSH_ASKPASS_REQUIRE=never",
		"DEBIAN_FRONTEND=noninteractive", "PIP_NO_INPUT=1")
	return cmd
}

// trackCwd has the shell record its last working directory in a temporary file.
// The function that it returns removes the file and gives that directory, or ""
// if it is not known.
//
// Bash takes its instructions from BASH_ENV, which leaves the command's text,
// line numbers, arguments and descriptors as they are under `bash -c`.
func trackCwd(cmd *exec.Cmd) (finish func() string) {
	file, err := os.CreateTemp("", "toolloop-cwd-")
	if err != nil {
		// A full disk must not keep the command that would clear it from running.
		return func() string { return "" }
	}
	path, _ := filepath.Abs(file.Name())
	record := fmt.Sprintf(`{ command printf '\0'; command pwd; } >>%s || :`, quote(path))
	// Standard error is closed off so that `set -x` does not trace the traps.
	onExit := "trap " + quote("{ "+record+"; } 2>/dev/null") + " EXIT; "
	command := &cmd.Args[2]
	if _, posix := os.LookupEnv("POSIXLY_CORRECT"); posix || cmd.Args[0] != "bash" {
		*command = onExit + *command
	} else if _, err := file.WriteString(usersBashEnv() + onExit + onChange(*command, record)); err == nil {
		cmd.Env = append(cmd.Env, "BASH_ENV="+strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`").Replace(path))
	}
	return func() string {
		defer os.Remove(file.Name())
		defer file.Close()
		const longestRecord = 8 << 10
		size, _ := file.Seek(0, io.SeekEnd)
		last := make([]byte, min(size, longestRecord))
		_, _ = file.ReadAt(last, size-int64(len(last)))
		at := bytes.LastIndex(last, []byte("\x00/"))
		if at < 0 {
			return ""
		}
		return strings.TrimSuffix(string(last[at+1:]), "\n")
	}
}

// usersBashEnv returns shell code that puts BASH_ENV back, and obeys it.
func usersBashEnv() string {
	value := os.Getenv("BASH_ENV")
	if value == "" {
		return "unset BASH_ENV\n"
	}
	return fmt.Sprintf("BASH_ENV=%s\nif [ -r %[2]s ]; then . %[2]s; fi\n", quote(value), quote(os.ExpandEnv(value)))
}

var mayLoseExitTrap = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(trap|exec|eval|source)\b|(^|[\n;&|{])\s*\.\s`)
})

// onChange returns a trap that records each change of directory as it happens,
// for a command that may replace the EXIT trap or the shell itself. Other
// commands go without, since a DEBUG trap slows the shell's own loops.
func onChange(command, record string) string {
	if !mayLoseExitTrap().MatchString(command) {
		return ""
	}
	// An array is never exported, and its second element restores $_.
	return "trap " + quote(`{ [[ $BASH_SUBSHELL != 0 || ${PWD-} == "${__toolloop_cwd-}" ]] || `+
		`{ __toolloop_cwd=("${PWD-}" "$_"); `+record+`; : "${__toolloop_cwd[1]}"; }; } 2>/dev/null`) + " DEBUG"
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
