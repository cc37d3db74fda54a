package grep

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestAFinderStopsAtTheFirstOccurrence(t *testing.T) {
	check(t, func(t *rapid.T) {
		needle := joined(1, 2*longNeedle, "a", "b", "B", "X").Draw(t, "needle")
		text := joined(0, 40, "a", "A", "b", "x", "-", needle, needle[1:], needle[:len(needle)-1], strings.ToUpper(needle)).Draw(t, "text")
		for _, fold := range []bool{false, true} {
			find := finderOf(needle, fold)
			for from := range len(text) + 1 {
				rest := text[from:]
				want := strings.Index(rest, needle)
				if fold {
					want = strings.Index(strings.ToLower(rest), strings.ToLower(needle))
				}
				if want < 0 {
					want = len(rest)
				}
				if got := find([]byte(rest)); got != want {
					t.Fatalf("%q in %q (fold: %v) is at %d, not %d", needle, rest, fold, want, got)
				}
			}
		}
	})
}

func TestALongLiteralIsFoundByAPartOfIt(t *testing.T) {
	zeros := strings.Repeat("0", 3*maxNeedle)
	for _, literal := range []string{"Z" + zeros, zeros + "Z", zeros + "Z" + zeros} {
		p := newProject(t, files{"f": zeros + "\n" + literal[1:] + "\n" + literal[:len(literal)-1] + "\n" + literal})
		p.want("Grep", args{"pattern": literal}, "f:4:"+literal)
	}
}

func TestANamedBinaryFileGetsItsNoteWhateverThePattern(t *testing.T) {
	p := newProject(t, files{"f": strings.Repeat("\x01\x02\x80", 40) + "here"})
	for _, pattern := range []string{"here", "absent"} {
		p.wantPart("Grep", args{"pattern": pattern, "path": "f"}, "binary file")
	}
}

func TestTextIsFoundWhereItsBytesOnDiskDiffer(t *testing.T) {
	p := newProject(t, files{
		"crlf":   "one\r\ntwo\r\n",
		"latin1": "caf\xe9\n",
		"wide":   utf16(unicode.LittleEndian, strings.Repeat("世", sniffBytes)+"\nlate\n"),
	})
	p.want("Grep", args{"pattern": `one\ntwo`, "multiline": true}, "crlf:1:one", "crlf:2:two")
	p.want("Grep", args{"pattern": "café"}, "latin1:1:café")
	p.want("Grep", args{"pattern": "late"}, "wide:2:late")
}
