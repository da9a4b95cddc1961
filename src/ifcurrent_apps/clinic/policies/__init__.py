"""Booking rules as versioned policies, which take effect only as they were approved.

rules              what can be set
effective, heads   what is in force at a clinic; reading that
enforcement        what the rules say to a booking
records, drafts    a policy and its history; writing and approving one
preview            which appointments a draft would break
activation         the stored command that puts a draft in force
"""
