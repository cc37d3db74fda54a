package pluginapi

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits are the parts of the user's rules that only the tool can apply,
// because they concern what it finds on the way: the files under a folder, the
// target of a redirect.
type Limits struct {
	// Exclude holds absolute globs. See [Limits.Excludes].
	Exclude []string
	// Hosts, unless empty, are the only hosts to connect to. In all three
	// lists, "*.example.com" covers the subdomains.
	Hosts       []string
	DeniedHosts []string
	// PrivateHosts may have a loopback or private address.
	PrivateHosts []string
	// MaxOutput is the most bytes of text that the host passes to the model;
	// it cuts the middle out of more. Zero means no limit.
	MaxOutput int
	// MaxImageSide is the most pixels of either side of an image. Zero means no limit.
	MaxImageSide int
}

// Excludes reports whether a file must be left out of the result, its name as
// well as its content. The path is absolute, with symlinks resolved.
func (l Limits) Excludes(path string) bool {
	for _, glob := range l.Exclude {
		if !strings.Contains(path, lastLiteral(glob)) {
			continue // a cheap test first, since a call has dozens of globs
		}
		for p := path; ; p = filepath.Dir(p) {
			if doublestar.MatchUnvalidated(glob, p) {
				return true
			}
			if p == filepath.Dir(p) {
				break
			}
		}
	}
	return false
}

// lastLiteral returns a piece of a name that every match of glob holds.
func lastLiteral(glob string) string {
	if special := strings.IndexAny(glob, `[{\`); special >= 0 {
		glob = glob[:special]
	}
	glob = strings.TrimRight(glob, "*?/")
	return glob[strings.LastIndexAny(glob, "*?/")+1:]
}

// CheckHost says why the tool may not connect to a host, given without a port.
func (l Limits) CheckHost(host string) error {
	if matchHost(l.DeniedHosts, host) {
		return fmt.Errorf("a permission rule keeps this call from reaching %s", host)
	}
	if len(l.Hosts) > 0 && !matchHost(l.Hosts, host) {
		return fmt.Errorf("this call was not permitted to reach %s; ask for that URL in a call of its own", host)
	}
	return nil
}

// CheckAddr says why the tool may not connect to a host at the address that it
// resolved to. Check the address that is really dialled, for every connection.
func (l Limits) CheckAddr(host string, addr netip.Addr) error {
	if err := l.CheckHost(host); err != nil {
		return err
	}
	if !public(addr) && !matchHost(l.PrivateHosts, host) {
		return fmt.Errorf("%s has the private address %s; the user can permit it with --allow 'WebFetch(domain:%s)'", host, addr, host)
	}
	return nil
}

func matchHost(patterns []string, host string) bool {
	canonical := func(s string) string { return strings.ToLower(strings.TrimSuffix(strings.Trim(s, "[]"), ".")) }
	host = canonical(host)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = canonical(pattern)
		if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
			return strings.HasSuffix(host, suffix)
		}
		return host == pattern
	})
}

// public reports whether addr is an ordinary address on the internet.
func public(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	switch b := addr.As16(); {
	case within("64:ff9b::/96"): // NAT64 carries an IPv4 address at the end
		return public(netip.AddrFrom4([4]byte(b[12:])))
	case within("2002::/16"): // and 6to4 after the prefix
		return public(netip.AddrFrom4([4]byte(b[2:6])))
	}
	reserved := []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b:1::/48", "2001::/32", "fec0::/10",
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(reserved, within)
}
