package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// memory adds up the PSS of the other processes in our network namespace, in MiB,
// and the part of it that is not mapped from files.
func memory() (all, anonymous float64) {
	ours, _ := os.Readlink("/proc/self/ns/net")
	entries, _ := os.ReadDir("/proc")
	seen := []int{os.Getpid()}
	for _, entry := range entries {
		dir := "/proc/" + entry.Name()
		pid, err := strconv.Atoi(entry.Name())
		if theirs, _ := os.Readlink(dir + "/ns/net"); err != nil || theirs != ours || pid == seen[0] || slices.ContainsFunc(seen, sharesMemoryWith(pid)) {
			continue
		}
		seen = append(seen, pid)
		rollup, _ := os.ReadFile(dir + "/smaps_rollup")
		field := func(name string) (kb float64) {
			_, after, _ := bytes.Cut(rollup, []byte("\n"+name+":"))
			_, _ = fmt.Sscan(string(after), &kb)
			return kb
		}
		all, anonymous = all+field("Pss")/1024, anonymous+field("Pss_Anon")/1024
	}
	return all, anonymous
}

// sharesMemoryWith catches a child between vfork and exec, which reports all of
// its parent's memory as its own.
func sharesMemoryWith(pid int) func(int) bool {
	const compareMemory = 1 // KCMP_VM
	return func(other int) bool {
		order, _, errno := unix.Syscall(unix.SYS_KCMP, uintptr(pid), uintptr(other), compareMemory)
		if errno == unix.ENOSYS {
			log.Fatal("measuring memory needs a kernel with kcmp")
		}
		return errno == 0 && order == 0
	}
}
