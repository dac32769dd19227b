package expression

import "testing"

// The checker copies the types of all steps for each value that uses them whole.
func TestReadingANamedFieldIsNoUseOfTheWhole(t *testing.T) {
	for source, want := range map[string]bool{
		`${steps.a.b + 1}`:            false,
		`${steps?.a} ${steps['b']}`:   false,
		`${errors}`:                   false,
		`${steps}`:                    true,
		`${steps[name]}`:              true,
		`${[steps.a, keys(steps)]}`:   true,
		`${[steps.a, $env['steps']]}`: true,
	} {
		t.Run(source, func(t *testing.T) {
			v, problems := Compile(map[string]any{"list": []any{source}}, testEnv)
			if got := v.UsesWhole("steps"); got != want || len(problems) > 0 {
				t.Errorf("got %v and the problems %v, want %v", got, problems, want)
			}
		})
	}
}
