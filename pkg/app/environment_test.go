package app

import "testing"

func TestUnderSAMOnlyAPlainFalseWrites(t *testing.T) {
	for _, c := range []struct {
		setting, underSAM string
		dryRun, refused   bool
	}{
		{"", "", false, false},
		{"", "true", true, false},
		{"false", "true", false, false},
		{"true", "", true, false},
		{"yes", "true", false, true},
	} {
		if dryRun, err := isDryRun(c.setting, c.underSAM); dryRun != c.dryRun || (err != nil) != c.refused {
			t.Errorf("%+v: got %v, %v", c, dryRun, err)
		}
	}
}
