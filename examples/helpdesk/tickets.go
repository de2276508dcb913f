package main

import (
	"errors"
	"fmt"
	"slices"
)

type ticket struct {
	ID       int      `json:"id"`
	Subject  string   `json:"subject"`
	Status   string   `json:"status"`
	Messages []string `json:"messages"`
	Draft    string   `json:"draft,omitempty"`
}

type ticketQuery struct {
	Status string `json:"status,omitempty" jsonschema:"only tickets that are open, pending or closed"`
}

type ticketList struct {
	Tickets []ticket `json:"tickets"`
}

type reply struct {
	ID   int    `json:"id"`
	Text string `json:"text"`
}

type statusChange struct {
	ID     int    `json:"id"`
	Status string `json:"status" jsonschema:"open, pending or closed"`
}

func (d *desk) addTicketTools(group toolGroup) {
	addTool(group, "read", "list_tickets", "List the tickets.", d.listTickets)
	addTool(group, "read", "get_ticket", "Read one ticket.", d.getTicket)
	addTool(group, "stage", "draft_reply",
		"Save a draft reply on a ticket. The customer does not see it.", d.draftReply)
	addTool(group, "write", "update_ticket", "Change a ticket's status.", d.updateTicket)
	addTool(group, "delete", "delete_ticket", "Delete a ticket for good.", d.deleteTicket)
	addTool(group, "activate", "send_reply", "Send a ticket's draft reply to the customer.", d.sendReply)
}

func checkStatus(status string) error {
	if !slices.Contains([]string{"open", "pending", "closed"}, status) {
		return fmt.Errorf("%q is not a status: use open, pending or closed", status)
	}
	return nil
}

func (d *desk) listTickets(in ticketQuery) (ticketList, error) {
	all := inOrder(d.tickets)
	if in.Status == "" {
		return ticketList{all}, nil
	}
	matching := slices.DeleteFunc(all, func(t ticket) bool { return t.Status != in.Status })
	return ticketList{matching}, checkStatus(in.Status)
}

func (d *desk) getTicket(in byID) (ticket, error) { return find(d.tickets, in.ID) }

func (d *desk) deleteTicket(in byID) (ticket, error) { return remove(d.tickets, in.ID) }

func (d *desk) draftReply(in reply) (ticket, error) {
	return edit(d.tickets, in.ID, func(t *ticket) error {
		t.Draft = in.Text
		return nil
	})
}

func (d *desk) updateTicket(in statusChange) (ticket, error) {
	return edit(d.tickets, in.ID, func(t *ticket) error {
		t.Status = in.Status
		return checkStatus(in.Status)
	})
}

func (d *desk) sendReply(in byID) (ticket, error) {
	return edit(d.tickets, in.ID, func(t *ticket) error {
		if t.Draft == "" {
			return errors.New("the ticket has no draft: write one with draft_reply")
		}
		t.Messages = append(t.Messages, t.Draft)
		t.Draft = ""
		return nil
	})
}
