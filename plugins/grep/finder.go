package grep

import (
	"bytes"
	"encoding/binary"
	"strings"
)

const (
	// caseBit tells a from A. Setting it confuses other bytes too, which only
	// costs a needle some false hits.
	caseBit = 0x20
	// longNeedle is the length from which sampling beats skipping to a rare byte.
	longNeedle = 12
	// maxNeedle bounds the work at each byte of a text that is much like the needle.
	maxNeedle = 32
	gramBits  = 12
)

// A finder gives the first place in text that may hold its needle, or len(text).
type finder func(text []byte) int

func finderOf(needle string, fold bool) finder {
	end := min(max(rarestOf(needle)+1, maxNeedle), len(needle))
	needle = needle[max(end-maxNeedle, 0):end]
	if fold || len(needle) >= longNeedle {
		return newSampler(needle, fold).find
	}
	return skipper(needle)
}

// sampler looks at a few bytes, a gram, once in each stride of the text. The
// stride is so short that a whole gram of any occurrence is among them.
type sampler struct {
	needle     []byte // with blur set
	rarest     int
	stride     int
	blur, mask uint32
	grams      [1 << gramBits]bool // of the needle, by hash
}

func newSampler(needle string, fold bool) *sampler {
	size := min((len(needle)+1)/2, 4)
	s := &sampler{rarest: rarestOf(needle), stride: len(needle) - size + 1, mask: 1<<(8*size) - 1}
	if fold {
		s.blur = caseBit * 0x01010101
	}
	for _, c := range []byte(needle) {
		s.needle = append(s.needle, c|byte(s.blur))
	}
	padded := []byte(needle + "   ")
	for at := range s.stride {
		s.grams[gramHash(padded[at:at+4], s.blur, s.mask)] = true
	}
	return s
}

func gramHash(four []byte, blur, mask uint32) uint32 {
	return (binary.LittleEndian.Uint32(four) | blur) & mask * 0x9e3779b1 >> (32 - gramBits)
}

func (s *sampler) find(text []byte) int {
	for at := 0; ; {
		sample := s.nextSample(text, at+s.stride-1)
		for at = sample - s.stride + 1; at <= sample; at++ {
			if at+len(s.needle) > len(text) {
				return len(text)
			}
			if text[at+s.rarest]|byte(s.blur) == s.needle[s.rarest] && s.starts(text[at:]) {
				return at
			}
		}
	}
}

// nextSample goes on to a gram of the needle, or one too near the end to load.
// A search spends most of its own time here, and inlined it runs out of registers.
//
//go:noinline
func (s *sampler) nextSample(text []byte, at int) int {
	stride, blur, mask := s.stride, s.blur, s.mask
	for at+4 <= len(text) && !s.grams[gramHash(text[at:at+4:at+4], blur, mask)] {
		at += stride
	}
	return at
}

func (s *sampler) starts(text []byte) bool {
	for i, c := range s.needle {
		if text[i]|byte(s.blur) != c {
			return false
		}
	}
	return true
}

// skipper skips ahead by the needle's rarest byte. Where that turns out to be
// common, as x is in a table of numbers, it tries another.
func skipper(needle string) finder {
	const misses, span = 8, 2 << 10
	rarest := rarestOf(needle)
	return func(text []byte) int {
		for at, rare, tries, since := 0, rarest, 1, 0; at+len(needle) <= len(text); at, tries = at+1, tries+1 {
			if tries%misses == 0 {
				if at-since < span {
					rare = (rare + 1) % len(needle)
				}
				since = at
			}
			skip := bytes.IndexByte(text[at+rare:], needle[rare])
			if at += skip; skip < 0 || at+len(needle) > len(text) {
				break
			}
			if string(text[at:at+len(needle)]) == needle {
				return at
			}
		}
		return len(text)
	}
}

func rarestOf(needle string) (at int) {
	for i := range len(needle) {
		if byteRarity(needle[i]) > byteRarity(needle[at]) {
			at = i
		}
	}
	return at
}

func byteRarity(c byte) int {
	const commonFirst = " et\trnaios\n,cludpfm0)(.gx/=:12\"hbvy_k3456789wASTRECNIOFDPqjzLBMXYUVGKHW"
	if rank := strings.IndexByte(commonFirst, c); rank >= 0 {
		return 24 + rank
	}
	return 24 + len(commonFirst)
}
