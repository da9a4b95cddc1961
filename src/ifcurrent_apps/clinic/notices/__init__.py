"""Telling patients what became of their appointments, through the library's outbox.

outbox                        writes a notice with the change, and enqueues its message
messages                      rechecks it just before each attempt
post                          looks the address up, and hands the letter to a carrier
mailbox, gateways, webhooks   the carriers
channels, keys, wording       what an admin sets
log                           what became of each notice
"""
