package pluginapi

import (
	"net/netip"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

func TestExcludesCoversAllBelowAMatch(t *testing.T) {
	limits := Limits{Exclude: []string{"/w/private", "/w/**/*.pem", "/w/keys/**"}}
	for path, want := range map[string]bool{
		"/w/private": true, "/w/private/a/b": true, "/w/a.pem": true, "/w/x/a.pem/y": true, "/w/keys": true, "/w/keys/\xff": true,
		"/w": false, "/w/private2": false, "/other/a.pem": false, "/": false, "relative": false, "": false,
	} {
		if limits.Excludes(path) != want {
			t.Errorf("Excludes(%q) should be %t", path, want)
		}
	}
}

func TestHostMustBeListedAndNotDenied(t *testing.T) {
	limits := Limits{Hosts: []string{"one.test", "*.Two.test", "::1"}, DeniedHosts: []string{"bad.two.test"}}
	for host, want := range map[string]bool{
		"one.test": true, "ONE.test.": true, "a.b.two.test": true, "[::1]": true,
		"a.one.test": false, "two.test": false, "nottwo.test": false, "one.test.other": false, "Bad.two.test.": false, "": false,
	} {
		if err := limits.CheckHost(host); (err == nil) != want {
			t.Errorf("CheckHost(%q) = %v", host, err)
		}
	}
	if err := (Limits{}).CheckHost("any.test"); err != nil {
		t.Errorf("with no lists: %v", err)
	}
}

func TestPrivateAddressNeedsItsHostToBeNamed(t *testing.T) {
	limits := Limits{PrivateHosts: []string{"named.test", "denied.test"}, DeniedHosts: []string{"denied.test"}}
	const private = `127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255
		:: ::1 fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::`
	for text := range strings.FieldsSeq(private) {
		addr := netip.MustParseAddr(text)
		if err := limits.CheckAddr("other.test", addr); err == nil || !strings.Contains(err.Error(), "WebFetch(domain:other.test)") {
			t.Errorf("%s: got %v, want the rule that would permit it", addr, err)
		}
		if limits.CheckAddr("named.test", addr) != nil || limits.CheckAddr("denied.test", addr) == nil {
			t.Errorf("%s should be open to a named host, unless that is denied", addr)
		}
	}
	for _, text := range []string{"203.0.113.1", "2001:db8::1", "::ffff:203.0.113.1", "64:ff9b::203.0.113.1"} {
		if err := limits.CheckAddr("other.test", netip.MustParseAddr(text)); err != nil {
			t.Error(err)
		}
	}
}

func FuzzExcludesMissesNothingThatAGlobMatches(f *testing.F) {
	for _, seed := range [][2]string{
		{"/p/**/.env.*", "/p/a/.env.local"}, {"/p/secrets/**", "/p/secrets"}, {"/p/{a,b}/key", "/p/b/key"},
		{"/p/[ab]?.pem", "/p/a1.pem"}, {`/p/a\*b/**`, "/p/a*b/c"}, {"/**/x", "/x"}, {"/p/a?c*", "/p/abc"}, {"/**", "/x"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, glob, path string) {
		if len(glob) > 40 || !doublestar.ValidatePattern(glob) || !utf8.ValidString(glob+" "+path) {
			return
		}
		if doublestar.MatchUnvalidated(glob, path) && !(Limits{Exclude: []string{glob}}).Excludes(path) {
			t.Errorf("%q does not exclude %q", glob, path)
		}
	})
}
