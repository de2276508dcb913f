package interact

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOneCallerCannotTakeAllTheRoomForWaitingCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pending PendingInput
		defer pending.Close()
		call := func(caller, want string) {
			t.Helper()
			job, _ := asker(1)
			req := modernCall(t, "")
			req.Caller.ID = caller
			start(t.Context(), &pending, req, job).want(t, want)
		}
		for range 1000 {
			call("ana", "input_required")
		}
		call("ana", "1000 for each caller")
		call("ben", "input_required")
		time.Sleep(AnswerTimeout)
		call("ana", "input_required")
	})
}
