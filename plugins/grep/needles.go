package grep

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNeedles = 32
	// rareEnough is the rarity of a short word. With such needles, searching a
	// file takes less time than handing it to ripgrep.
	rareEnough = 150
)

// needles are strings of which every match holds one. Looking for them is many
// times faster than running the expression. With none, any line may match.
type needles struct {
	texts []string
	fold  bool
	rare  bool
	// verbatim needles are ASCII within a line, which only UTF-16 and UTF-32 store otherwise.
	verbatim bool
	finders  []finder
}

func needlesOf(re *syntax.Regexp) needles {
	n := required(re)
	all := strings.Join(n.texts, "")
	n.rare = n.rarity() >= rareEnough
	n.verbatim = all != "" && !strings.ContainsFunc(all, func(r rune) bool { return r == '\n' || r >= utf8.RuneSelf })
	for _, text := range n.texts {
		n.finders = append(n.finders, finderOf(text, n.fold))
	}
	// Two ASCII letters have a third case, which is not one bit away.
	for _, odd := range [][2]string{{"kK", "\u212a"}, {"sS", "\u017f"}} {
		if n.fold && strings.ContainsAny(all, odd[0]) {
			n.finders = append(n.finders, finderOf(odd[1], false))
		}
	}
	return n
}

func required(re *syntax.Regexp) (best needles) {
	consider := func(n needles) {
		if n.rarity() > best.rarity() {
			best = n
		}
	}
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		varies := func(r rune) bool { return fold && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r }
		for run := range strings.FieldsFuncSeq(string(re.Rune), varies) {
			consider(needles{texts: []string{run}, fold: fold})
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		for _, sub := range re.Sub {
			if re.Op != syntax.OpRepeat || re.Min > 0 {
				consider(required(sub))
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			n := required(sub)
			best = needles{texts: append(best.texts, n.texts...), fold: best.fold || n.fold}
			if n.texts == nil || len(best.texts) > maxNeedles {
				return needles{}
			}
		}
	}
	return best
}

// rarity rates how seldom source code holds any of the needles.
func (n needles) rarity() (least int) {
	for i, text := range n.texts {
		sum := 0
		for _, c := range []byte(text) {
			if n.fold && 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			sum += byteRarity(c)
		}
		if i == 0 || sum < least {
			least = sum
		}
	}
	return least
}

// missFrom reports whether no match can lie in text, even if that has yet to be
// decoded from a legacy encoding or has CRLF.
func (n needles) missFrom(text []byte) bool {
	return n.verbatim && !slices.ContainsFunc(n.finders, func(find finder) bool { return find(text) < len(text) })
}

// in returns a function that gives the first place at or after from where a
// match may lie, or len(text). Its argument must never fall.
func (n needles) in(text []byte) func(from int) int {
	if n.texts == nil {
		return func(from int) int { return from }
	}
	next := slices.Repeat([]int{-1}, len(n.finders))
	return func(from int) int {
		for i, find := range n.finders {
			if next[i] < from {
				next[i] = from + find(text[from:])
			}
		}
		return slices.Min(next)
	}
}
